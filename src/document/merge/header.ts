import { CST, isScalar, Lexer } from 'yaml';
import { SheafError } from '../../base/errors.js';
import { type Fields, getOwn, sameValue } from '../header/fields.js';
import { parseHeader } from '../header/frontmatter.js';
import { spliceFields } from '../header/splice.js';
import { splitLines } from '../text.js';
import { combineEdits, isInsertion } from './combine.js';
import { editsOf, sameItems } from './edits.js';
import { mergeOrder } from './order.js';
import { mapSides, type Merged, type Sides, trivialMerge } from './sides.js';
import { mergeFields } from './values.js';

/** A header cut into each field's lines, the comments above each field, and the comments at its end. */
type Blocks = Map<string, string>;

const LAST_BLOCK = 'end';

/**
 * The values alone decide what the merged header says. Its text is then drafted from each side's own, so that comments
 * and spellings survive, and any field that the draft has wrong is spliced to its merged value.
 */
export function mergeHeaders(headers: Sides<string>, eol: string): Merged {
  const trivial = trivialMerge(headers);
  if (trivial) return { text: trivial.value };
  const parsed = mapSides(headers, (header) => ({ fields: parseHeader(header).fields, blocks: blocksOf(header) }));
  const conflicts: string[] = [];
  const fields = mergeFields(
    mapSides(parsed, (side) => side.fields),
    conflicts,
  );
  if (conflicts.length > 0) return { conflicts };

  const text = spell(
    fields,
    mapSides(parsed, (side) => side.blocks),
    eol,
  );
  return losesComment(headers, text) ? { conflicts: ['a comment in the frontmatter'] } : { text };
}

function spell(fields: Fields, blocks: Sides<Blocks>, eol: string): string {
  const mergeText = (block: Sides<string>) => {
    const texts = [splitLines, splitItems, tokensOf].flatMap((cut) => mergePieces(block, cut) ?? []);
    return texts.find((text) => agreesWith(fields, text)) ?? texts[0] ?? sideWithNewComments(block);
  };
  try {
    return spliceFields(draft(blocks, mergeText), fields, eol).header;
  } catch (error) {
    // Pieces of two texts need not add up to YAML, while one side's text of a field always does.
    if (!(error instanceof SheafError)) throw error;
    return spliceFields(draft(blocks, sideWithNewComments), fields, eol).header;
  }
}

function agreesWith(fields: Fields, block: string): boolean {
  try {
    return Object.entries(parseHeader(block).fields).every(([name, value]) => sameValue(value, getOwn(fields, name)));
  } catch (error) {
    if (error instanceof SheafError) return false;
    throw error;
  }
}

function draft(blocks: Sides<Blocks>, whereBothChanged: (block: Sides<string>) => string): string {
  const names = mergeOrder(mapSides(blocks, (side) => [...side.keys()]));
  const texts = [...names.filter((name) => name !== LAST_BLOCK), LAST_BLOCK].map((name) => {
    const block = mapSides(blocks, (side) => side.get(name) ?? '');
    return trivialMerge(block)?.value ?? whereBothChanged(block);
  });
  return texts.join('');
}

function blocksOf(header: string): Blocks {
  const { root } = parseHeader(header);
  if (root?.flow) return new Map([['fields', header]]);
  const blocks: Blocks = new Map();
  let end = 0;
  for (const { key, value } of root?.items ?? []) {
    const name = isScalar(key) ? key.source : header.slice(key.range[0], key.range[1]);
    const start = Math.max(end, header.lastIndexOf('\n', key.range[0]) + 1);
    blocks.set(`above ${name}`, header.slice(end, start));
    const lastCharacter = Math.max(key.range[1], (value ?? key).range[1] - 1);
    end = header.indexOf('\n', lastCharacter) + 1 || header.length;
    blocks.set(`field ${name}`, header.slice(start, end));
  }
  return blocks.set(LAST_BLOCK, header.slice(end));
}

/** What both sides inserted at one place is all kept, ours first, as it is in a list. */
function mergePieces(block: Sides<string>, cut: (text: string) => string[]): string | undefined {
  const { base, ours, theirs } = mapSides(block, cut);
  const merged = combineEdits(base, editsOf(base, ours), editsOf(base, theirs), (a, b) =>
    isInsertion(a) && base.length > 0 ? a.items.concat(b.items) : undefined,
  );
  return 'items' in merged ? merged.items.join('') : undefined;
}

function sideWithNewComments(block: Sides<string>): string {
  const { base, ours, theirs } = mapSides(block, commentsOf);
  const onlyTheirsHasNew = sameItems(base, ours) && !sameItems(base, theirs);
  return block.ours !== '' && onlyTheirsHasNew ? block.theirs : block.ours;
}

function losesComment(headers: Sides<string>, merged: string): boolean {
  const { base, ours, theirs } = mapSides(headers, commentsOf);
  const accountedFor = new Set([...base, ...commentsOf(merged)]);
  return [...ours, ...theirs].some((comment) => !accountedFor.has(comment));
}

/** Cuts a list that is written as a block before each of its items. */
function splitItems(block: string): string[] {
  const indent = /^ *(?=- )/m.exec(block)?.[0];
  return indent === undefined ? [block] : block.split(new RegExp(`(?<=\\n)(?=${indent}- )`));
}

/** The lexer also gives marks of its own, which are not in the text. */
function tokensOf(yaml: string): string[] {
  const marks: string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
  return [...new Lexer().lex(yaml)].filter((token) => !marks.includes(token));
}

function commentsOf(yaml: string): string[] {
  return tokensOf(yaml)
    .filter((token) => CST.tokenType(token) === 'comment')
    .map((comment) => comment.trimEnd());
}
