import type { Queryable } from '../backend.js';
import type { Row } from '../schema.js';

export const DEFAULT_BRANCH = 'sheaf';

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
  /** The last commit that was taken in or published, which the keys' bases describe. */
  commit: string | null;
  /** Prefixes that are no longer excluded, under which the whole branch must be looked at once. */
  rescan: string[];
  /** The bundle is a backup, and nobody has yet agreed to publish the changes that it was taken with. */
  restored: boolean;
}

export async function readSettings({ sql }: Queryable): Promise<SyncSettings> {
  const rows = await sql.all<Row<'settings'>>('SELECT * FROM settings');
  const stored = rows.map(({ name, value }): [string, unknown] => [name.replace(/^sync\./, ''), JSON.parse(value)]);
  return {
    url: null,
    branch: DEFAULT_BRANCH,
    max_bytes: 100 * 1024 * 1024,
    exclude: [],
    mode: null,
    commit: null,
    rescan: [],
    restored: false,
    ...Object.fromEntries(stored),
  };
}

export function saveSettings({ sql }: Queryable, settings: Partial<SyncSettings>): Promise<void> {
  const rows = Object.entries(settings).map(([name, value]) => ({
    name: `sync.${name}`,
    value: JSON.stringify(value),
  }));
  return sql.upsert('settings', rows);
}
