import { isScalar } from 'yaml';
import { SheafError } from '../../base/errors.js';
import { type Fields, getOwn, sameValue } from '../header/fields.js';
import type { Syntax } from '../header/syntax.js';
import { TOML } from '../header/toml/syntax.js';
import { parseYaml } from '../header/yaml/parse.js';
import { YAML, yamlTokens } from '../header/yaml/syntax.js';
import { splitLines } from '../text.js';
import { combineEdits, isInsertion } from './combine.js';
import { editsOf, sameItems } from './edits.js';
import { mergeOrder } from './order.js';
import { mapSides, type Sides, trivialMerge } from './sides.js';

/** A header cut into each field's lines, the comments above each field, and the comments at its end. */
type Blocks = Map<string, string>;

const LAST_BLOCK = 'end';

/** Texts to start a merged header from: one made of pieces of both sides, and one that is sure to parse. */
export type Drafts = [best: () => string, plain: () => string];

export function yamlDrafts(headers: Sides<string>, fields: Fields): Drafts {
  const blocks = mapSides(headers, blocksOf);
  const oneSide = (block: Sides<string>) => sideWithNewComments(YAML, block);
  const mergeText = (block: Sides<string>) => {
    const texts = [splitLines, splitItems, yamlTokens].flatMap((cut) => mergePieces(block, cut) ?? []);
    return texts.find((text) => agreesWith(fields, text)) ?? texts[0] ?? oneSide(block);
  };
  return [() => draft(blocks, mergeText), () => draft(blocks, oneSide)];
}

/** A line of TOML takes its meaning from the table above it, so the header is drafted whole. */
export function tomlDrafts(headers: Sides<string>): Drafts {
  const oneSide = () => sideWithNewComments(TOML, headers);
  return [() => mergePieces(headers, splitLines) ?? oneSide(), oneSide];
}

function agreesWith(fields: Fields, block: string): boolean {
  try {
    return Object.entries(parseYaml(block).fields).every(([name, value]) => sameValue(value, getOwn(fields, name)));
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
  const { root } = parseYaml(header);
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

function sideWithNewComments({ comments }: Syntax, block: Sides<string>): string {
  const { base, ours, theirs } = mapSides(block, comments);
  const onlyTheirsHasNew = sameItems(base, ours) && !sameItems(base, theirs);
  return block.ours !== '' && onlyTheirsHasNew ? block.theirs : block.ours;
}

/** Cuts a list that is written as a block before each of its items. */
function splitItems(block: string): string[] {
  const indent = /^ *(?=- )/m.exec(block)?.[0];
  return indent === undefined ? [block] : block.split(new RegExp(`(?<=\\n)(?=${indent}- )`));
}
