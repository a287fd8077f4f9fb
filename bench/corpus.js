import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder, writeFiles } from '../test/support/cli.js';
import { timeSheaf, timeShell } from './measure.js';

const SYLLABLES = 'ba ce di fo gu ha je ki lo mu na pe qui ro su ta ve wi xo yu za ster lin mon dar'.split(' ');
const VOCABULARY = 15_000;
export const COMMON_WORD = 'ba';
export const RARE_WORD = 'quince';

function generator(seed) {
  let state = Math.imul(seed + 1, 2654435761) >>> 0;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** Word frequencies follow Zipf's law, as those of real prose do. */
function word(random) {
  let text = '';
  for (let rank = Math.floor(VOCABULARY ** random()); rank > 0; rank = Math.floor((rank - 1) / SYLLABLES.length)) {
    text += SYLLABLES[(rank - 1) % SYLLABLES.length];
  }
  return text;
}

/** Words as often as a text has them, so that some are in every document and some in few. */
export function questionOf(number, length) {
  const random = generator(number + 5_000_000);
  return Array.from({ length }, () => word(random));
}

export const idOf = (number) => `area-${number % 100}/doc-${number}`;

/** About 2 KB of prose with headings, a list and three links to others among `count` documents. In a `wiki` they are wikilinks, each beside a tag. */
export function bodyOf(number, count, edition = 0, { wiki = false } = {}) {
  const random = generator(number + edition * 1_000_003);
  const words = (length) => Array.from({ length }, () => word(random)).join(' ');
  const linkTo = (text, other) =>
    wiki ? `[[doc-${other}|${text}]] #topic/${SYLLABLES[other % SYLLABLES.length]}` : `[${text}](../${idOf(other)}.md)`;
  const link = () => linkTo(words(2), Math.floor(random() * count));
  const paragraph = () => `${words(40)} ${link()}, ${words(15)} **${words(2)}** ${words(25)}.\n\n`;
  const list = `- ${words(8)}\n- \`${words(1)}\` ${words(8)}\n\n`;
  const rare = number % 2000 === 7 ? ` ${RARE_WORD}` : '';
  return `# ${words(4)}\n\n${paragraph()}${paragraph()}## ${words(3)}\n\n${list}${paragraph()}${words(60)}${rare}.\n`;
}

export function documentOf(number, count, edition = 0, style = {}) {
  const random = generator(-number - 1);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  return `---
type: ${pick('Task', 'Note', 'Metric', 'Guide')}
title: ${word(random)} ${word(random)} ${number}
description: ${word(random)} ${word(random)} ${word(random)} ${word(random)}
tags: [team-${number % 20}, ${pick('red', 'green', 'blue')}]
status: ${pick('open', 'done', 'done', 'blocked', 'draft')}
priority: ${pick(1, 2, 3, 4, 5)}
---
${bodyOf(number, count, edition, style)}`;
}

/** A body of about that many bytes. */
export function proseOf(bytes) {
  let text = '';
  for (let number = 0; text.length < bytes; number++) text += `${bodyOf(number, 2000)}\n`;
  return text;
}

const folders = new Map();

/** A folder of documents, which callers must not change. */
export function corpus(count, style = {}) {
  const name = JSON.stringify([count, style]);
  if (!folders.has(name)) {
    const folder = temporaryFolder();
    for (let number = 0; number < count; number++)
      writeFiles(folder, { [`${idOf(number)}.md`]: documentOf(number, count, 0, style) });
    // Otherwise the first thing to be timed would wait for these files to reach the disk.
    timeShell(folder, 'sync');
    folders.set(name, folder);
  }
  return folders.get(name);
}

export function emptyBundle(...flags) {
  const folder = temporaryFolder();
  timeSheaf(folder, ['init', ...flags]);
  return folder;
}

export function bundleOf(count, ...flags) {
  const folder = emptyBundle(...flags);
  timeSheaf(folder, ['import', corpus(count)]);
  return folder;
}

/** A file that does not compress. */
export function randomFile(mebibytes, folder = temporaryFolder(), name = 'blob.bin') {
  const fd = openSync(join(folder, name), 'w');
  for (let written = 0; written < mebibytes; written++) writeSync(fd, randomBytes(1024 * 1024));
  fsyncSync(fd);
  closeSync(fd);
  return join(folder, name);
}
