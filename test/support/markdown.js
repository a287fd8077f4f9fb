import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { root } from '../../scripts/project.js';

/** The text of each block of a page that is fenced with that language, in order. */
export function codeBlocks(path, language) {
  const tokens = new MarkdownIt().parse(readFileSync(join(root, path), 'utf8'), {});
  return tokens.filter(({ type, info }) => type === 'fence' && info === language).map(({ content }) => content);
}
