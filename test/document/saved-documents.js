// Generates documents in the many ways that people and their tools save them, together with what they mean.
import fc from 'fast-check';

const NAMES = ['type', 'title', 'status', 'due', 'care', 'owner', 'two words', 'größe', '名前', 'x-y', '2031', 'no'];

/** Each is [source, value], and fits on one line both in a block and inside brackets. */
const SCALARS = [
  ['fern', 'fern'],
  ['tide log', 'tide log'],
  ['crème 東京 שלום 🌿', 'crème 東京 שלום 🌿'],
  ['https://example.com/a#b', 'https://example.com/a#b'],
  ["'it''s: #1'", "it's: #1"],
  ['"a\\tb, [c]"', 'a\tb, [c]'],
  ['""', ''],
  ['007', '007'],
  ['1.10', '1.10'],
  ['0xFF', '0xFF'],
  ['12345678901234567890', '12345678901234567890'],
  ['2031-04-09', '2031-04-09'],
  ['no', 'no'],
  ['42', 42],
  ['-1.5', -1.5],
  ['true', true],
  ['~', null],
  ['!!str 12', '12'],
  ['!local thing', 'thing'],
];

/** Draws every choice from a list of numbers, so that shrinking the numbers gives a plainer document. */
class Writer {
  comments = 0;
  anchors = 0;

  constructor(numbers) {
    this.numbers = numbers[Symbol.iterator]();
  }

  pick(choices) {
    return choices[(this.numbers.next().value ?? 0) % choices.length];
  }

  sometimes(write) {
    return this.pick([false, false, false, true]) ? write() : '';
  }

  comment() {
    return `# c${this.comments++}: [x], "y`;
  }

  lineEnd() {
    return `${this.sometimes(() => this.pick([' ', '  ', '\t']) + this.pick(['', this.comment(), this.comment()]))}\n`;
  }

  /** Blank lines and comments that have a line to themselves. */
  between(indent) {
    return this.sometimes(() => this.pick(['\n', `${indent}${this.comment()}\n`, `\n${indent}${this.comment()}\n\n`]));
  }

  anchor() {
    return this.sometimes(() => `&a${this.anchors++} `);
  }

  key(name) {
    return this.sometimes(() => this.anchor()) + this.pick([name, name, name, `"${name}"`, `'${name}'`]);
  }

  names(most) {
    const count = this.pick([1, 2, 3, 4, 5].slice(0, most));
    return [...new Set(Array.from({ length: count }, () => this.pick(NAMES)))];
  }

  scalar() {
    const [text, value] = this.pick(SCALARS);
    return [this.anchor() + text, value];
  }

  brackets(open, items, close, indent) {
    if (this.pick([true, false])) {
      const pad = this.pick(['', ' ']);
      const trailing = items.length > 0 ? this.sometimes(() => ',') : '';
      return open + pad + items.join(this.pick([', ', ',', ' , ', `,\n${indent} `])) + trailing + pad + close;
    }
    const comma = (at) => (at < items.length - 1 || this.pick([false, true]) ? ',' : '');
    const lines = items.map(
      (item, at) => `${this.between(`${indent} `)}${indent} ${item}${comma(at)}${this.lineEnd()}`,
    );
    return `${open}${this.lineEnd()}${lines.join('')}${indent} ${close}`;
  }

  flow(indent, depth, kind = this.pick(depth > 2 ? ['scalar'] : ['scalar', 'scalar', 'list', 'map'])) {
    if (kind === 'scalar') return this.scalar();
    const names = this.pick([true, true, true, false]) ? this.names(3) : [];
    const items = names.map((name) => [name, ...this.flow(`${indent} `, depth + 1)]);
    if (kind === 'list') {
      const texts = items.map(([, text]) => text);
      return [this.brackets('[', texts, ']', indent), items.map(([, , value]) => value)];
    }
    const pair = (name, text) => (text === '~' ? this.pick([name, `${name}: `]) : `${this.key(name)}: ${text}`);
    const pairs = items.map(([name, text]) => pair(name, text));
    return [this.brackets('{', pairs, '}', indent), Object.fromEntries(items.map(([name, , value]) => [name, value]))];
  }

  blockScalar(indent) {
    const [header, tail, value] = this.pick([
      ['|', '', 'one\n# two\n'],
      ['|-', '', 'one\n# two'],
      ['>', '', 'one # two\n'],
      ['>-', '\n', 'one # two'],
      ['|+', `\n${indent}${this.comment()}\n`, 'one\n# two\n\n'],
    ]);
    return [` ${this.anchor()}${header}${this.lineEnd()}${indent}  one\n${indent}  # two\n${tail}`, value];
  }

  /** What follows a colon or a dash, up to and with its last line ending. */
  value(indent, depth, kind, inList = false) {
    const simple = ['flow', 'flow', 'flow', 'empty', 'text', 'folded', 'below'];
    kind ??= this.pick(depth > 2 ? simple : [...simple, 'list', 'map', 'map']);
    const inner = indent + this.pick(['  ', '    ', ' ']);
    if (kind === 'empty') return [this.sometimes(() => ` ${this.anchor().trim() || '!!null'}`) + this.lineEnd(), null];
    if (kind === 'text') return this.blockScalar(indent);
    if (kind === 'folded') return [` long\n${inner}line${this.lineEnd()}`, 'long line'];
    if (kind === 'list' || kind === 'map') {
      const marks = this.sometimes(() => ` ${this.anchor().trim() || (kind === 'list' ? '!!seq' : '!!map')}`);
      const listIndent = inList ? inner : this.pick([inner, indent]);
      const [text, value] = kind === 'list' ? this.list(listIndent, depth) : this.map(inner, depth);
      return [marks + this.lineEnd() + text, value];
    }
    const [text, value] = this.flow(indent, depth, kind === 'flow list' ? 'list' : undefined);
    const lead = kind === 'below' ? this.lineEnd() + inner : this.pick([' ', ' ', '   ']);
    const deeperComment = this.sometimes(() => this.sometimes(() => `${inner}  ${this.comment()}\n`));
    return [lead + text + this.lineEnd() + deeperComment, value];
  }

  list(indent, depth) {
    const items = this.names(4).map(() => this.value(indent, depth + 1, undefined, true));
    return [
      items.map(([text]) => `${this.between(indent)}${indent}-${text}`).join(''),
      items.map(([, value]) => value),
    ];
  }

  pair(name, indent, depth, kind) {
    const [text, value] = this.value(indent, depth + 1, kind);
    const key = this.sometimes(() => this.sometimes(() => `? ${name}\n${indent}`)) || this.key(name);
    return { name, value, above: this.between(indent), text: `${indent}${key}:${text}` };
  }

  map(indent, depth) {
    const pairs = this.names(3).map((name) => this.pair(name, indent, depth));
    const fields = Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
    return [pairs.map(({ above, text }) => above + text).join(''), fields];
  }

  /** `pairs` has the text of each top-level field, where the header is a block. */
  header() {
    const style = this.pick(['block', 'block', 'block', 'block', 'block', 'flow', 'comments']);
    if (style === 'comments') return { header: this.between(''), fields: {}, pairs: [] };
    if (style === 'flow') {
      const [text, fields] = this.flow('', 0, 'map');
      return { header: this.between('') + text + this.lineEnd(), fields, pairs: [] };
    }
    const indent = this.sometimes(() => '  ');
    const pairs = this.names(5).map((name) => this.pair(name, indent, 0));
    const tags = this.pick(['list', 'flow list', 'list', 'flow list', 'empty', 'folded', undefined]);
    if (tags) pairs.splice(this.pick([0, 1, 9]), 0, this.pair('tags', indent, 1, tags));
    const header = pairs.map(({ above, text }) => above + text).join('') + this.between(indent);
    return { header, fields: Object.fromEntries(pairs.map(({ name, value }) => [name, value])), pairs };
  }

  document() {
    const eol = this.pick(['\n', '\r\n']);
    const saved = (text) => text.replaceAll('\n', eol);
    const { header, fields, pairs } = this.header();
    const body = saved(
      this.pick(['# Fern\n\nShade.\n', '', 'no final newline', '\n---\n\na: b\n---\n', '東京 🌿\n\n\n']),
    );
    const open = this.sometimes(() => '\ufeff') + saved(this.pick(['---\n', '---\n', '--- \n']));
    const close = saved(this.pick(['---\n', '---\n', '...\n', body === '' ? '---' : '---\t\n']));
    const parts = pairs.map(({ name, above, text }) => ({ name, above: saved(above), text: saved(text) }));
    return { text: open + saved(header) + close + body, open, close, body, eol, fields, pairs: parts };
  }
}

export const savedDocument = fc
  .array(fc.nat(5039), { minLength: 0, maxLength: 600, size: 'max' })
  .map((numbers) => new Writer(numbers).document());

export const fieldName = fc.constantFrom(...NAMES, 'tags', 'new', 'a: b', '- x', '#', '<<', '__proto__');

export const anyText = fc.oneof(
  fc.constantFrom(
    '',
    ' a ',
    '007',
    'true',
    'null',
    '- item',
    'a: b',
    'a #b',
    '$& $1',
    '---',
    '*a',
    '&a',
    '|',
    'a\nb\r\n',
  ),
  fc.string({ unit: fc.constantFrom(...' \t\n:#-?,[]{}&*!|>\'"%@`\\~.=<a1') }),
  fc.string({ unit: 'binary', maxLength: 8 }),
);

export const anyValue = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    anyText,
    fc.constantFrom(null, true, 0, -2.5, 1e-7, 'fern', 42),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(fc.tuple(fc.oneof(fieldName, anyText), tie('value')), { maxLength: 3 }).map(Object.fromEntries),
  ),
})).value;
