import { SheafError } from '../base/errors.js';
import { ROSTER_KEY } from '../document/keys.js';
import { readSettings, type SyncSettings } from '../store/queries/settings.js';
import type { Snapshot } from '../store/snapshot.js';

/** The settings of a bundle that is tied to a branch. */
export type Upstream = SyncSettings & { url: string };

export async function readUpstream(snapshot: Snapshot): Promise<Upstream> {
  const settings = await readSettings(snapshot);
  if (settings.mode !== null && settings.url !== null) return { ...settings, url: settings.url };
  throw new SheafError('NO_UPSTREAM', 'this bundle is not shared yet; start with sync --establish --url <url>', {
    details: { reason: 'not_established' },
    help: ['sync', '--help'],
  });
}

/** The roster is under no prefix: it cannot be excluded. */
export function isUnder(prefixes: readonly string[], key: string): boolean {
  return key !== ROSTER_KEY && prefixes.some((prefix) => key.startsWith(prefix));
}

export const ONLY_PULLS =
  'this bundle only pulls from a branch of plain files; sync --establish --join starts publishing to it';
