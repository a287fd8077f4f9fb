import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { SheafError, usage } from '../../base/errors.js';
import { syncFolder } from '../../base/files.js';
import { trackUnfinished } from '../../base/unfinished-files.js';
import type { Upload } from '../backend.js';
import { createLayout, type Layout, layoutOf } from '../layout.js';
import { saveSettings } from '../queries/settings.js';
import { revokeTokensOfAllBut } from '../queries/tokens.js';
import { SqliteBackend } from '../sqlite/backend.js';
import type { Store } from '../store.js';
import { copyStore } from './copy.js';

function checkDestination({ root, home }: Layout, source: Layout): void {
  if (existsSync(home))
    throw new SheafError('ALREADY_EXISTS', `${root} already holds a bundle; back up into a new folder`);
  if (existsSync(root) && !statSync(root).isDirectory()) throw usage(`${root} is not a folder`);
  if (`${root}/`.startsWith(`${source.home}/`)) throw usage('a backup cannot be kept inside the store that it copies');
}

/** Copies one snapshot into a new SQLite bundle, which appears only once it is whole. Returns its revision. */
export function backUp(store: Store, folder: string, timeoutMs: number, keepsTokens: boolean): Promise<number> {
  const final = layoutOf(folder);
  const unfinished = layoutOf(`${final.root}/.sheaf-unfinished-backup`);
  return store.exclusive('upkeep', async () => {
    checkDestination(final, store.layout);
    rmSync(unfinished.root, { recursive: true, force: true });
    const madeFolder = mkdirSync(final.root, { recursive: true }) !== undefined;
    const removeUnfinishedBackup = trackUnfinished(unfinished.root);
    try {
      createLayout(unfinished);
      const target = new SqliteBackend(unfinished, timeoutMs);
      const revision = await copyInto(target, store, keepsTokens);
      target.dropLog();
      renameSync(unfinished.home, final.home);
      syncFolder(final.root);
      return revision;
    } finally {
      removeUnfinishedBackup();
      if (madeFolder && readdirSync(final.root).length === 0) rmdirSync(final.root);
    }
  });
}

/** The original may later revoke a token or purge a draft, and the copy will never hear of it. */
function copyInto(target: SqliteBackend, store: Store, keepsTokens: boolean): Promise<number> {
  const uploads: Upload[] = [];
  return store.read(async (snapshot) => {
    try {
      await target.create(async (sql) => {
        await copyStore(snapshot, target, sql, store.indexer, uploads);
        if (!keepsTokens) await revokeTokensOfAllBut({ sql }, []);
        await saveSettings({ sql }, { restored: true });
      });
      return snapshot.state.revision;
    } finally {
      for (const upload of uploads) await upload.discard();
      await target.close();
    }
  });
}
