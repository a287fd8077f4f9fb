// What the scripts know about the checkout. It needs nothing to be installed.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';

export const root = dirname(import.meta.dirname);
export const manifest = JSON.parse(readFileSync(`${root}/package.json`, 'utf8'));

/** Changes whenever a new build could differ. */
export function sourceDigest(folder = root) {
  const filesIn = (name) =>
    readdirSync(`${folder}/${name}`, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(folder, `${entry.parentPath}/${entry.name}`));
  const settings = ['package.json', 'package-lock.json', 'tsconfig.json'].filter((name) =>
    existsSync(`${folder}/${name}`),
  );
  const hash = createHash('sha256');
  for (const path of [...filesIn('src'), ...filesIn('scripts'), ...settings].sort())
    hash.update(`${path}\n`).update(readFileSync(`${folder}/${path}`));
  return hash.digest('hex');
}
