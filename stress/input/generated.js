// Generated bad input for the parsers: always a result that is right, or an error whose code blames the input.
import { deepStrictEqual, ok } from 'node:assert';
import fc from 'fast-check';
import { jsonLines, parseLines, withLibrary } from '../trial.js';

const CASES = { short: 150, full: 5000 };
const INPUT_CODES = [
  'USAGE',
  'FORBIDDEN',
  'CONFLICT',
  'NOT_FOUND',
  'ALREADY_EXISTS',
  'STALE_HEAD',
  'UNSUPPORTED_MEDIA_TYPE',
  'LAST_ADMIN',
];
const ODD = [
  '\0',
  '\n',
  '\r',
  '\t',
  ' ',
  '\\',
  '"',
  "'",
  '%',
  '?',
  '\ud800',
  '\ufeff',
  '\u2028',
  'é',
  'e\u0301',
  'İ',
  '😀',
  '__proto__',
];

/** Text made of pieces that mean something to a parser, with some that are odd anywhere. */
function madeOf(pieces, maxLength = 8) {
  const piece = fc.oneof(
    { arbitrary: fc.constantFrom(...pieces), weight: 10 },
    fc.constantFrom(...ODD),
    fc.string({ unit: 'binary', maxLength: 3 }),
  );
  return fc.array(piece, { maxLength }).map((chosen) => chosen.join(''));
}

/** The receipt, or undefined where the input was refused. */
function judged({ result, error }) {
  ok(!error || INPUT_CODES.includes(error.code), `the error is ${JSON.stringify(error)}`);
  return result;
}

const pulled = async (library, doc_key) => Buffer.from(await (await library.call('pull', { doc_key })).bytes());

const key = madeOf([
  'a',
  'A',
  'b',
  '/',
  '/',
  '.',
  '..',
  './',
  '.md',
  '.MD',
  '.git',
  'git~1',
  '.sheaf',
  'x'.repeat(250),
]);

async function checkKey(library, doc_key) {
  const content = Buffer.from(JSON.stringify(doc_key));
  const receipt = judged(await library.envelope('promote', { doc_key, content, force: true }));
  if (!receipt) return false;
  for (const spelling of [doc_key, receipt.key]) deepStrictEqual(await pulled(library, spelling), content);
  ok(!/(^|\/)(\.{0,2}|\.git|\.sheaf.*)(\/|$)/i.test(receipt.key), `${receipt.key} was taken for a key`);
  return true;
}

const NAMES = ['a', 'b', 'tags', 'title'];
const yamlValue = fc.oneof(
  fc.constantFrom(
    '1.10',
    '"q"',
    "'it''s'",
    '',
    '[x, y]',
    '{c: 1}',
    '|\n  text\n',
    '>-\n  x\n\n  y',
    '\n  c: 1 # note',
    '\n- x\n- y',
    '&n 1',
    '*n',
    '!!str 1',
    'x # note',
  ),
  madeOf(['x', ': ', '- ', '[', ']', '{', '}', ',', '#', '&n ', '*n', '|', '? ', '\n  ', '---', '...'], 4),
);
const splice = fc.record({
  pairs: fc.uniqueArray(fc.tuple(fc.constantFrom(...NAMES), yamlValue), { selector: ([name]) => name }),
  ending: fc.constantFrom('\n', '\r\n'),
  name: fc.constantFrom(...NAMES, 'new', 'a b', '#', '-', 'null'),
  value: fc.option(madeOf(['x', ': ', ' #', '- ', '---', 'true', '1', '~', '*n', '[', '|'], 4), { nil: undefined }),
});

async function checkSplice(library, { pairs, ending, name, value }) {
  const text = `---\n${pairs.map((pair) => `${pair.join(': ')}\n`).join('')}---\nThe body.\n`.replaceAll('\n', ending);
  const content = Buffer.from(text);
  if (!judged(await library.envelope('promote', { doc_key: 'spliced.md', content, force: true }))) return false;
  const read = async () => {
    const { frontmatter, body } = (await library.envelope('doc.read', { id: 'spliced' })).result;
    return { frontmatter: { ...frontmatter }, body };
  };
  const expected = await read();
  const patch = value === undefined ? { unset: [name] } : { set: { [name]: value } };
  if (!judged(await library.envelope('doc.update', { id: 'spliced', ...patch }))) {
    deepStrictEqual(await pulled(library, 'spliced.md'), content);
    return false;
  }
  if (value === undefined) delete expected.frontmatter[name];
  else expected.frontmatter[name] = name === 'tags' ? [value] : value;
  const actual = await read();
  // Such a text may stand for several tags, which must then hold all of it but the separators.
  if (name === 'tags' && /[,#]/.test(value ?? ''))
    for (const { frontmatter } of [actual, expected])
      frontmatter.tags = frontmatter.tags.join('').replace(/[\s,#]/g, '');
  deepStrictEqual(actual, expected);
  return true;
}

const operand = madeOf(
  ['n', 'type', '.', ',', '1', '-', '9.50', '2020-01-01', 'T25:00', '_', '*', ':*', '&', '(', 'OR', '=', '<'],
  4,
);
const condition = fc.tuple(operand, fc.constantFrom('=', '!=', '<', '>=', ''), operand).map((parts) => parts.join(''));
const filter = fc.oneof(
  fc.tuple(
    fc.constant('list'),
    fc.record(
      { where: fc.array(condition, { maxLength: 2 }), sort: operand, fields: operand, prefix: operand },
      { requiredKeys: ['where'] },
    ),
  ),
  fc.tuple(
    fc.constant('search'),
    fc.record({ words: operand, tag: operand, type: operand }, { requiredKeys: ['words'] }),
  ),
  fc.tuple(fc.constant('link.list'), fc.record({ from: key, to: key }, { requiredKeys: [] })),
);

const place = fc.array(
  fc.oneof(madeOf(['a', '3a']), fc.constantFrom(0, 1, -1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e300, null, [])),
  { minLength: 1, maxLength: 3 },
);
const cursor = fc.oneof(
  { arbitrary: place.map((parts) => Buffer.from(JSON.stringify(parts)).toString('base64url')), weight: 5 },
  madeOf(['W10', '=', 'A']),
);
const LISTINGS = [
  ['list'],
  ['list', { sort: 'n' }],
  ['blobs'],
  ['search', { words: 'text' }],
  ['link.list'],
  ['doc.history', { id: 'seed' }],
  ['member.history'],
];
const paged = fc.tuple(fc.constantFrom(...LISTINGS), cursor).map(([[op, input], cursor]) => [op, { ...input, cursor }]);

const checkRead = async (library, [op, input]) => judged(await library.envelope(op, input)) !== undefined;

const REQUESTS = [
  { op: 'doc.write', id: 'line', body: 'text', set: { n: 1 }, tag: ['x'], force: true, request_id: 'id' },
  { op: 'doc.update', id: 'seed', append: 'text', expected_revision: 1, set_json: { n: [1] }, unset: ['a'] },
  { op: 'promote', doc_key: 'blob', content_base64: 'AAEC', content_type: 'text/plain', force: true },
  { op: 'doc.read', id: 'seed', at: 1, field: 'n' },
  { op: 'changes', since: 0, limit: 1, prefix: 's' },
  { op: 'import', files: [{ path: 'imported', content_base64: 'AA==' }], prefix: 'in' },
  { op: 'batch', requests: [{ op: 'delete', doc_key: 'blob' }] },
];
const line = fc.constantFrom(...REQUESTS).chain((request) => {
  const bytes = Buffer.from(JSON.stringify(request));
  const anyValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), madeOf(['a', '/']), fc.maxSafeInteger());
  const field = fc.constantFrom(...Object.keys(request), '__proto__', 'constructor');
  return fc.oneof(
    {
      arbitrary: fc
        .tuple(field, anyValue)
        .map(([name, value]) => Buffer.from(JSON.stringify({ ...request, [name]: value }))),
      weight: 3,
    },
    fc
      .tuple(fc.nat(bytes.length - 1), fc.integer({ min: 11, max: 255 }))
      .map(([at, byte]) => Buffer.from(bytes.with(at, byte))),
    fc.constant(bytes),
    fc.integer({ min: 1, max: bytes.length }).map((end) => bytes.subarray(0, end)),
  );
});

/** Every line gets one answer, and none stops the lines after it. */
async function checkLines(bundle, lines) {
  const input = Buffer.concat([
    ...lines.flatMap((bytes) => [bytes, Buffer.from('\n')]),
    Buffer.from(jsonLines([{ op: 'verify' }])),
  ]);
  const { stdout, stderr } = await bundle.run(['batch', '-'], { input });
  const answers = parseLines(stdout);
  ok(
    answers.length === lines.length + 1 && stderr === '',
    `${lines.length + 1} lines got ${answers.length} answers ${stderr}`,
  );
  for (const [at, { error }] of answers.entries())
    ok(!error || INPUT_CODES.includes(error.code), `${lines[at]} gives ${JSON.stringify(error)}`);
  return answers.filter((answer) => answer.ok).length - 1;
}

const PARSERS = {
  keys: [key, checkKey],
  'frontmatter splices': [splice, checkSplice],
  filters: [filter, checkRead],
  cursors: [paged, checkRead],
};

export async function run(trial) {
  const numRuns = trial.size(CASES);
  for (const backend of await trial.backends()) {
    const [bundle, options] = [await backend.newBundle(), { numRuns, seed: trial.random.below(2 ** 31) }];
    const accepted = {};
    await withLibrary(bundle, async (library) => {
      await library.call('doc.write', { id: 'seed', set: { n: 1 }, body: 'text with a [link](a.md)' });
      for (const [name, [arbitrary, check]] of Object.entries(PARSERS)) {
        accepted[name] = 0;
        const property = fc.asyncProperty(
          arbitrary,
          async (input) => void (accepted[name] += Number(await check(library, input))),
        );
        const { failed, counterexample, errorInstance } = await fc.check(property, options);
        ok(
          !failed,
          `${name} on ${backend.name}: for ${JSON.stringify(counterexample?.[0])}, ${errorInstance?.message}`,
        );
      }
    });
    accepted['batch lines'] = await checkLines(bundle, fc.sample(line, options));
    for (const [name, count] of Object.entries(accepted))
      ok(count > 0 && count < numRuns, `${count} of ${numRuns} ${name} were accepted`);
    const counts = Object.entries(accepted).map(([name, count]) => `${name} ${count}`);
    trial.report(
      `${backend.name}: ${numRuns} inputs for each parser; right results: ${counts.join(', ')}; the rest coded errors`,
    );
  }
}
