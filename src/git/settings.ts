import { SheafError } from '../base/errors.js';
import { ROSTER_KEY } from '../document/keys.js';
import type { Sql } from '../store/backend.js';
import type { Row } from '../store/schema.js';
import { DEFAULT_BRANCH } from './remote-url.js';

/** How a bundle is tied to its branch. Each is a row of `settings` named `sync.<field>`, in JSON. */
export interface SyncSettings {
  url: string | null;
  branch: string;
  max_bytes: number;
  exclude: string[];
  /**
   * `create`: the branch is ours to make. `join`: it may exist. `clone`: not yet known to be a shared branch.
   * `pull`: a branch of plain files, never published to. `shared`: both ways. Null before sharing starts.
   */
  mode: 'create' | 'join' | 'clone' | 'pull' | 'shared' | null;
  /** The commit that `sync_base` describes. */
  commit: string | null;
  /** Prefixes that are no longer excluded, under which the whole branch must be looked at once. */
  rescan: string[];
}

export type Link = SyncSettings & { url: string };

export async function readSettings(sql: Sql): Promise<SyncSettings> {
  const rows = await sql.all<Row<'settings'>>('SELECT * FROM settings');
  const stored = Object.fromEntries(
    rows.map(({ name, value }) => [name.replace(/^sync\./, ''), JSON.parse(value) as unknown]),
  );
  return {
    url: null,
    branch: DEFAULT_BRANCH,
    max_bytes: 100 * 1024 * 1024,
    exclude: [],
    mode: null,
    commit: null,
    rescan: [],
    ...stored,
  };
}

export function saveSettings(sql: Sql, settings: Partial<SyncSettings>): Promise<void> {
  return sql.upsert(
    'settings',
    Object.entries(settings).map(([name, value]) => ({ name: `sync.${name}`, value: JSON.stringify(value) })),
  );
}

export async function readLink(sql: Sql): Promise<Link> {
  const settings = await readSettings(sql);
  if (settings.mode !== null && settings.url !== null) return { ...settings, url: settings.url };
  throw new SheafError('NO_UPSTREAM', 'this bundle is not shared yet; start with sync --establish --url <url>', {
    details: { reason: 'not_established' },
    help: ['sync', '--help'],
  });
}

export function isUnder(prefixes: readonly string[], key: string): boolean {
  return key !== ROSTER_KEY && prefixes.some((prefix) => key.startsWith(prefix));
}
