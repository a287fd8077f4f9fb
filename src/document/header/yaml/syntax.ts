import { CST, isMap, isScalar, isSeq, Lexer, type ParsedNode, type Scalar } from 'yaml';
import { type Path, sameValue } from '../fields.js';
import { parseIfValid, type Syntax, type WrittenText } from '../syntax.js';
import { parseYaml } from './parse.js';
import { inlinePair, spelledLike } from './spelling.js';
import { yamlSplices } from './splice.js';

/** `name:` or `"name":` at the start of a line. A slip such as `name:value` counts, and a URL does not. */
const FIELD_START = /^(?:"([^"\n]*)" *:|'([^'\n]*)' *:|([\w-]+):(?!\/\/)|([^\s#'"[\]{}?:-][^\n:]*):(?=\s))/gm;

function* textsUnder(node: ParsedNode | null, path: Path, inFlow: boolean): Generator<WrittenText> {
  if (isScalar(node) && typeof node.value === 'string') {
    const respell = (edited: string, wanted: string) => respelled(node, edited, wanted, inFlow);
    yield { path, start: node.range[0], end: node.range[1], respell };
  }
  if (isSeq(node))
    for (const [at, item] of node.items.entries()) yield* textsUnder(item, [...path, at], node.flow === true);
  if (!isMap(node)) return;
  for (const { key, value } of node.items)
    if (isScalar(key)) yield* textsUnder(value, [...path, key.source], node.flow === true);
}

function respelled(node: Scalar.Parsed, edited: string, wanted: string, inFlow: boolean): string {
  const afresh = spelledLike(node, wanted, inFlow);
  // On one line nothing is lost by that, and older parsers get the quotes that they need.
  if (!edited.includes('\n')) return afresh;
  const read = parseIfValid(YAML, inFlow ? `text: [${edited}]` : `text: ${edited}`)?.fields.text;
  if (sameValue(read, inFlow ? [wanted] : wanted)) return edited;
  // A block scalar's source takes in the comment after its `|` or `>`, and its last line ending.
  return afresh + (/^[|>][\d+-]*([^\n]*\n)/.exec(edited)?.[1] ?? '');
}

/** The lexer also gives marks of its own, which are not in the text. */
export function yamlTokens(source: string): string[] {
  const marks: string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
  return [...new Lexer().lex(source)].filter((token) => !marks.includes(token));
}

export const YAML: Syntax = {
  fence: '---',

  parse(source) {
    const parsed = parseYaml(source);
    return {
      fields: parsed.fields,
      texts: () => [...textsUnder(parsed.root, [], false)],
      splices: (wanted, eol) => yamlSplices(source, parsed, wanted, eol),
    };
  },

  fieldStarts(source) {
    // In a header that is one `{}`, lines say nothing about fields.
    if (/^\s*\{(?!\{)/.test(source)) return [];
    return Array.from(source.matchAll(FIELD_START), (match) => ({
      offset: match.index,
      name: (match[1] ?? match[2] ?? match[3] ?? match[4] ?? '').trimEnd(),
    }));
  },

  spellField: (name, value) => inlinePair(name, value, false),

  comments: (source) =>
    yamlTokens(source)
      .filter((token) => CST.tokenType(token) === 'comment')
      .map((comment) => comment.trimEnd()),
};
