import { type AST, ParseError, parseTOML } from 'toml-eslint-parser';
import { type Fields, isFields, MAX_DEPTH, type Path, setOwn, type Value } from '../fields.js';
import { checkedCopy, MAX_NODES, tooDeep, tooManyNodes } from '../limits.js';
import { type Span, syntaxFault } from '../syntax.js';

/** `key = value`, in a table or in `{}`. */
export interface Pair {
  /** From the top of the header. */
  path: Path;
  node: AST.TOMLKeyValue;
}

export interface TomlHeader {
  fields: Fields;
  /** Those outside any `{}`. */
  pairs: Pair[];
  /** Each `[table]` and `[[table]]`. */
  tables: AST.TOMLTable[];
  texts: (Span & { path: Path })[];
  comments: AST.Comment[];
}

const ADVICE: [cause: RegExp, advice: string][] = [
  [/multiple times/, 'remove one of them'],
  [/Unexpected character|Invalid|Unspecified/, 'put quotes around text, and = between a name and its value'],
];

function parseTree(source: string): AST.TOMLProgram {
  try {
    return parseTOML(source, { tomlVersion: '1.1' });
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    if (!(error instanceof ParseError)) throw error;
    const advice = ADVICE.find(([cause]) => cause.test(error.message))?.[1] ?? 'check its quotes and brackets';
    throw syntaxFault('TOML', source, error.index, error.message, advice);
  }
}

export function keyOf({ key }: AST.TOMLKeyValue): string[] {
  return key.keys.map((part) => (part.type === 'TOMLBare' ? part.name : part.value));
}

export function parseToml(slice: string): TomlHeader {
  const source = checkedCopy(slice);
  const { body, comments } = parseTree(source);
  const header: TomlHeader = { fields: {}, pairs: [], tables: [], texts: [], comments };
  let nodes = 0;

  const place = (root: Fields, path: Path, value: Value) => {
    let holder: Value = root;
    for (const [depth, step] of path.entries()) {
      const next = path[depth + 1];
      const container = typeof next === 'number' ? [] : {};
      holder = childOf(holder, step, next === undefined ? value : container);
    }
  };
  const valueOf = (node: AST.TOMLContentNode, path: Path): Value => {
    nodes++;
    if (nodes > MAX_NODES) throw tooManyNodes();
    if (path.length > MAX_DEPTH) throw tooDeep();
    if (node.type === 'TOMLArray') return node.elements.map((item, at) => valueOf(item, [...path, at]));
    if (node.type === 'TOMLValue') {
      if (node.kind === 'string') header.texts.push({ path, start: node.range[0], end: node.range[1] });
      return scalarOf(node, source.slice(...node.range));
    }
    const fields: Fields = {};
    for (const pair of node.body) place(fields, keyOf(pair), valueOf(pair.value, [...path, ...keyOf(pair)]));
    return fields;
  };
  const addPair = (node: AST.TOMLKeyValue, table: Path) => {
    const path = [...table, ...keyOf(node)];
    header.pairs.push({ path, node });
    place(header.fields, path, valueOf(node.value, path));
  };

  for (const node of body[0].body) {
    if (node.type === 'TOMLKeyValue') addPair(node, []);
    else {
      nodes++;
      if (nodes > MAX_NODES) throw tooManyNodes();
      if (node.resolvedKey.length >= MAX_DEPTH) throw tooDeep();
      header.tables.push(node);
      place(header.fields, node.resolvedKey, {});
      for (const pair of node.body) addPair(pair, node.resolvedKey);
    }
  }
  return header;
}

/** What a map or a list holds at a step, which is `fresh` if it held nothing. The parser has refused any clash. */
function childOf(holder: Value, step: string | number, fresh: Value): Value {
  if (Array.isArray(holder)) holder[Number(step)] ??= fresh;
  else if (isFields(holder) && !Object.hasOwn(holder, step)) setOwn(holder, String(step), fresh);
  return (Array.isArray(holder) ? holder[Number(step)] : (holder as Fields)[step]) ?? null;
}

/** As in YAML, a date is text, and so is a number that would not print back as it is written. */
function scalarOf({ value }: AST.TOMLValue, written: string): Value {
  if (typeof value === 'string') return value.toWellFormed();
  if (typeof value === 'boolean') return value;
  return typeof value === 'number' && String(value) === written ? value : written;
}
