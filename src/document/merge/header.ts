import { SheafError } from '../../base/errors.js';
import { spliceFields } from '../header/splice.js';
import type { Syntax } from '../header/syntax.js';
import { YAML } from '../header/yaml/syntax.js';
import { tomlDrafts, yamlDrafts } from './header-drafts.js';
import { mapSides, type Merged, type Sides } from './sides.js';
import { mergeFields } from './values.js';

/**
 * The values alone decide what the merged header says. Its text is then drafted from each side's own, so that comments
 * and spellings survive, and any field that the draft has wrong is spliced to its merged value.
 */
export function mergeHeaders(syntax: Syntax, headers: Sides<string>, eol: string): Merged {
  const conflicts: string[] = [];
  const fields = mergeFields(
    mapSides(headers, (header) => syntax.parse(header).fields),
    conflicts,
  );
  if (conflicts.length > 0) return { conflicts };

  const [draft, plainDraft] = syntax === YAML ? yamlDrafts(headers, fields) : tomlDrafts(headers);
  let text;
  try {
    text = spliceFields(syntax, draft(), fields, { eol }).header;
  } catch (error) {
    // Pieces of two texts need not add up to a header, while one side's own text always does.
    if (!(error instanceof SheafError)) throw error;
    text = spliceFields(syntax, plainDraft(), fields, { eol }).header;
  }
  return losesComment(syntax, headers, text) ? { conflicts: ['a comment in the frontmatter'] } : { text };
}

function losesComment({ comments }: Syntax, headers: Sides<string>, merged: string): boolean {
  const { base, ours, theirs } = mapSides(headers, comments);
  const accountedFor = new Set([...base, ...comments(merged)]);
  return [...ours, ...theirs].some((comment) => !accountedFor.has(comment));
}
