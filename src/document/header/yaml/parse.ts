import {
  CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type ParsedNode,
  parseDocument,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import type { SheafError } from '../../../base/errors.js';
import { type Fields, isFields, MAX_DEPTH, setOwn, type Value } from '../fields.js';
import { checkedCopy, headerOver, MAX_NODES, tooDeep, tooManyNodes } from '../limits.js';
import { syntaxFault } from '../syntax.js';
import { yamlNumber } from './spelling.js';

const SMALL_HEADER = 4096;
const MAX_EXPANDED_CHARACTERS = 4 * 1024 * 1024;

export interface YamlHeader {
  /** The syntax tree, whose offsets count from the start of the header. Null where it holds only comments. */
  root: YAMLMap.Parsed | null;
  fields: Fields;
}

/** Counts tokens, which is much quicker than building the tree of a header that is far past a limit. */
function checkTokens(source: string): void {
  let depth = 0;
  let nodes = 0;
  for (const token of new Lexer().lex(source)) {
    const opens = token === '[' || token === '{';
    if (opens) depth++;
    if (token === ']' || token === '}') depth--;
    if (opens || token === CST.SCALAR) nodes++;
    if (depth > MAX_DEPTH) throw tooDeep();
    // Each value may have a key, which does not count.
    if (nodes > 2 * MAX_NODES) throw tooManyNodes();
  }
}

export function parseYaml(slice: string): YamlHeader {
  if (slice === '') return { root: null, fields: {} };
  const source = checkedCopy(slice);
  if (source.length > SMALL_HEADER) checkTokens(source);
  const { contents: root, errors } = parseTree(source);
  if (errors.some(({ code }) => code === 'RESOURCE_EXHAUSTION')) throw tooDeep();
  if (errors[0]) throw broken(source, errors[0].pos[0], errors[0].message);
  if (root === null) return { root, fields: {} };
  if (!isMap(root)) throw broken(source, root.range[0], 'it must be a map of "name: value" fields');
  return { root, fields: new Expansion(source).map(root, 1) };
}

function parseTree(source: string) {
  // The parser makes an Error of every fault, and a header can have 100,000 of them.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return parseDocument(source, {
      schema: 'core',
      resolveKnownTags: false,
      uniqueKeys: false,
      keepSourceTokens: true,
      prettyErrors: false,
      logLevel: 'error',
    });
  } catch (error) {
    throw error instanceof RangeError ? tooDeep() : error;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Turns the tree into plain values, with aliases expanded, within the limits. */
class Expansion {
  private readonly anchors = new Map<string, ParsedNode>();
  private readonly resolved = new Map<ParsedNode, ParsedNode>();
  private nodes = 0;
  private characters = 0;
  private insideAliases = 0;

  constructor(private readonly source: string) {}

  map(node: YAMLMap.Parsed, depth: number): Fields {
    const fields: Fields = {};
    const inherited: Fields[] = [];
    for (const { key, value } of node.items) {
      const name = this.name(key, depth);
      if (Object.hasOwn(fields, name)) throw broken(this.source, key.range[0], `the field ${name} is given twice`);
      const expanded = this.value(value, depth + 1);
      const merged = name === '<<' && isScalar(key) && key.type === 'PLAIN' ? [expanded].flat() : [];
      if (merged.length > 0 && merged.every(isFields)) inherited.push(...merged);
      else setOwn(fields, name, expanded);
    }
    for (const [name, value] of inherited.flatMap((parent) => Object.entries(parent))) {
      if (!Object.hasOwn(fields, name)) setOwn(fields, name, value);
    }
    return fields;
  }

  private name(key: ParsedNode, depth: number): string {
    const value = this.value(key, depth + 1, 0);
    if (isScalar(key)) return key.source;
    // A list or a map as a key, as in an unfilled `{{ template }}`, is named by its own text.
    return typeof value === 'string' ? value : this.counted(this.source.slice(key.range[0], key.range[1]));
  }

  private value(node: ParsedNode | null, depth: number, weight = 1): Value {
    if (isAlias(node)) return this.alias(node, depth);
    this.nodes += weight;
    if (this.nodes > MAX_NODES) throw tooManyNodes();
    if (node === null) return null;
    if (node.anchor && this.insideAliases === 0) this.anchors.set(node.anchor, node);
    if (isScalar(node)) return this.scalar(node);
    if (depth > MAX_DEPTH) throw tooDeep();
    return isSeq(node) ? node.items.map((item) => this.value(item, depth + 1)) : this.map(node, depth);
  }

  private alias(node: ParsedNode & { source: string }, depth: number): Value {
    const target = this.resolved.get(node) ?? this.anchors.get(node.source);
    if (!target) throw broken(this.source, node.range[0], `the alias *${node.source} has no anchor before it`);
    if (target.range[1] > node.range[0])
      throw broken(this.source, node.range[0], `the alias *${node.source} is a cycle`);
    this.resolved.set(node, target);
    this.insideAliases++;
    const value = this.value(target, depth);
    this.insideAliases--;
    return value;
  }

  private counted(text: string): string {
    this.characters += text.length;
    if (this.characters <= MAX_EXPANDED_CHARACTERS) return text;
    throw headerOver('4 MiB of text after aliases are expanded', 'frontmatter_expanded', MAX_EXPANDED_CHARACTERS);
  }

  private scalar({ value, source }: Scalar.Parsed): Value {
    this.counted(source);
    if (typeof value === 'number')
      return Number.isFinite(value) && (String(value) === source || yamlNumber(value) === source) ? value : source;
    if (typeof value === 'string') return value.toWellFormed();
    return typeof value === 'boolean' ? value : null;
  }
}

const ADVICE: [cause: RegExp, advice: string][] = [
  [/compact mappings/, 'put quotes around a value that has a colon'],
  [/cannot start with|has no anchor/, 'put quotes around that value'],
  [/is given twice/, 'remove one of them'],
  [/\bTabs?\b/, 'indent with spaces'],
];

function broken(source: string, offset: number, cause: string): SheafError {
  const advice = ADVICE.find(([pattern]) => pattern.test(cause))?.[1] ?? 'check its indentation, quotes and brackets';
  return syntaxFault('YAML', source, offset, cause, advice);
}
