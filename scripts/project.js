// What the scripts know about the checkout. It needs nothing to be installed.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const root = dirname(import.meta.dirname);
export const manifest = JSON.parse(readFileSync(`${root}/package.json`, 'utf8'));

/** Changes whenever a new build could differ. */
export function sourceDigest() {
  const sources = readdirSync(`${root}/src`, { recursive: true }).filter((path) => path.endsWith('.ts'));
  const hash = createHash('sha256');
  for (const path of [...sources.sort().map((name) => `src/${name}`), 'package.json', 'scripts/build.js']) {
    hash.update(`${path}\n`).update(readFileSync(`${root}/${path}`));
  }
  return hash.digest('hex');
}
