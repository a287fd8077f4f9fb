import { versionOf } from '../base/digest.js';
import { MAX_KEY_BYTES } from '../document/keys.js';
import type { HeldPath } from '../store/queries/sharing.js';
import type { NotedEntry } from './incoming.js';
import type { Upstream } from './upstream.js';

/** What is on the branch but is no file, by its mode. It is left alone, and is no failure. */
export const NOT_FILES: Record<string, string> = { '120000': 'a symbolic link', '160000': 'a submodule' };

export function isPassedOver({ reason }: HeldPath): boolean {
  return Object.values(NOT_FILES).includes(reason);
}

/** A path that is too long for a key is too long for an index as well, so it is filed under its start and its digest. */
function filedAs(path: string): string {
  return Buffer.byteLength(path) <= MAX_KEY_BYTES ? path : `${path.slice(0, 300).toWellFormed()}… (${versionOf(path)})`;
}

export function hold({ path, mode, oid, notes }: NotedEntry, reason: string): HeldPath {
  const kept = notes.map(({ actor, others, time, trace, type }) => ({ actor, others, time, trace, type }));
  return { path: filedAs(path), reason, entry: JSON.stringify({ path, mode, oid, notes: kept }) };
}

export function entryOfHeld({ entry }: HeldPath): NotedEntry {
  return JSON.parse(entry) as NotedEntry;
}

export function tooLarge(size: number, upstream: Upstream): string {
  return `its ${size} bytes are over sync.max_bytes (${upstream.max_bytes})`;
}
