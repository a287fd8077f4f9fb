import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { SheafError } from '../output/errors.js';
import type { Upload } from './backend.js';
import { copyStore } from './copy.js';
import { syncFolder } from './files.js';
import { createLayout, layoutOf } from './layout.js';
import { SqliteBackend } from './sqlite/backend.js';
import type { Store } from './store.js';

/** Copies one snapshot into a new SQLite bundle, which appears only once it is whole. Returns its revision. */
export function backUp(store: Store, folder: string, timeoutMs: number): Promise<number> {
  const final = layoutOf(folder);
  const unfinished = layoutOf(`${final.root}/.sheaf-unfinished-backup`);
  return store.backend.exclusive('upkeep', async () => {
    if (existsSync(final.home))
      throw new SheafError('ALREADY_EXISTS', `${final.root} already holds a bundle; back up into a new folder`);
    rmSync(unfinished.root, { recursive: true, force: true });
    const madeFolder = mkdirSync(final.root, { recursive: true });
    const target = new SqliteBackend(unfinished, timeoutMs);
    const uploads: Upload[] = [];
    try {
      createLayout(unfinished);
      const revision = await store.read(async (snapshot) => {
        try {
          await target.create((sql) => copyStore(snapshot, target, sql, store.indexer, uploads));
          return snapshot.state.revision;
        } finally {
          for (const upload of uploads) await upload.discard();
          await target.close();
        }
      });
      renameSync(unfinished.home, final.home);
      syncFolder(final.root);
      return revision;
    } finally {
      rmSync(existsSync(final.home) ? unfinished.root : (madeFolder ?? unfinished.root), {
        recursive: true,
        force: true,
      });
    }
  });
}
