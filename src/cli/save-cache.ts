import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Script } from 'node:vm';
import { uniqueName } from '../base/files.js';

const UNUSED_AFTER_MS = 7 * 24 * 60 * 60 * 1000;

function removeOldBuilds(home: string): void {
  for (const folder of readdirSync(home).map((name) => `${home}/${name}`)) {
    if (Date.now() - statSync(folder).mtimeMs > UNUSED_AFTER_MS) rmSync(folder, { recursive: true, force: true });
  }
}

/** Called by the launcher after a command has run, when all the code that it needs has been compiled. */
export function saveCaches(scripts: readonly { cachePath: string; script: Script; marks: Buffer }[]): void {
  for (const { cachePath: path, script, marks } of scripts) {
    const temporary = `${path}.${uniqueName()}`;
    try {
      if (mkdirSync(dirname(path), { recursive: true, mode: 0o700 })) removeOldBuilds(dirname(dirname(path)));
      try {
        // V8 does not check its cache, so the launcher compares two copies: that is quicker than loading a hash.
        const code = script.createCachedData();
        writeFileSync(temporary, Buffer.concat([marks, code, marks, code]), { mode: 0o600, flag: 'wx', flush: true });
        renameSync(temporary, path);
      } finally {
        rmSync(temporary, { force: true });
      }
    } catch {
      // The cache is optional: without a writable home, Sheaf only starts more slowly.
      return;
    }
  }
}
