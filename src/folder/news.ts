import type { Executor } from '../client/executor.js';
import { parseKey } from '../document/keys.js';
import type { FolderRecord } from './record/record.js';

const MOST_KEYS_ASKED = 5000;

/** What the store has to tell a folder, by the folder's paths. */
export interface News {
  store: string;
  revision: number;
  shared: boolean;
  /** Every head is listed. */
  whole: boolean;
  /** The heads that the folder may not have followed yet. Null where the key is gone. */
  heads: Map<string, string | null>;
  purged: Set<string>;
  /** The paths that the write in the record's `sent` changed. */
  landed: Set<string>;
  /** The paths with a conflict in the store, each with whether it has been resolved. */
  conflicts: Map<string, boolean>;
}

export async function readNews(executor: Executor, record: FolderRecord): Promise<News> {
  const { prefix, id } = record;
  const { revision, sent } = record.notes();
  const waiting = record.troubled().filter(({ trouble }) => trouble !== 'conflict');
  const isIncremental = revision !== undefined && waiting.length <= MOST_KEYS_ASKED;
  const { result } = await executor.call('save.heads', {
    prefix,
    folder: id,
    trace: sent?.trace,
    ...(isIncremental && { since: revision, keys: waiting.map(({ path }) => prefix + path) }),
  });
  // A server's word is not taken for where a file may go.
  const pathOf = (key: string) => parseKey(key.slice(prefix.length));
  return {
    ...result,
    heads: new Map(result.heads.map(({ key, version }) => [pathOf(key), version])),
    purged: new Set(result.purged.map(pathOf)),
    landed: new Set(result.landed.map(pathOf)),
    conflicts: new Map(result.conflicts.map(({ key, settled }) => [pathOf(key), settled])),
  };
}

/** The head of a path, and undefined where the news does not say. */
export function headIn({ heads, whole }: News, path: string): string | null | undefined {
  return whole ? (heads.get(path) ?? null) : heads.get(path);
}

/** No revision comes after this one, so asking for what does costs nothing. */
export const END_OF_TIME = Number.MAX_SAFE_INTEGER;

export async function storeAndRevision(executor: Executor) {
  return (await executor.call('save.heads', { since: END_OF_TIME })).result;
}

/** Whether the store has something for the folder: a newer revision, or the end of a conflict. */
export async function hasNews(executor: Executor, record: FolderRecord): Promise<boolean> {
  const { revision, conflicts } = (await executor.call('save.heads', { folder: record.id, since: END_OF_TIME })).result;
  return revision !== record.notes().revision || conflicts.some(({ settled }) => settled);
}
