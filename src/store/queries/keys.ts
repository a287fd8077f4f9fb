import { slices } from '../../base/collections.js';
import { foldCase } from '../../document/keys.js';
import { type KeySource, LinkResolver } from '../../document/links/resolver.js';
import type { Fragment, Queryable } from '../backend.js';
import { shortened, storable } from '../index/values.js';
import { allOf, bound, compose, fragment, rowsOf, startsWith } from './fragments.js';

const KEYS_PER_STATEMENT = 5000;

/** One key, or every key under a folder. */
export type KeyPlace = { key: string } | { folder: string };

function isNotAt(place: KeyPlace): Fragment {
  return 'key' in place ? fragment('key <> ?', place.key) : compose`NOT (${allOf(startsWith('key', place.folder))})`;
}

/** The keys under `scope`, as links see them. What a caller may not see does not exist for the links that it reads. */
export function storedKeys({ sql }: Queryable, scope: string, without?: KeyPlace): KeySource {
  const visible = allOf([...startsWith('key', scope), ...(without ? [isNotAt(without)] : [])]);
  const keysWhere = async (select: (some: Fragment) => Fragment, values: readonly string[]) => {
    const found = [];
    for (const some of slices(values, KEYS_PER_STATEMENT)) {
      const rows = await rowsOf<{ key: string }>(sql, select(bound(some)));
      for (const { key } of rows) if (key.startsWith(scope) && !(without && isAtPlace(without, key))) found.push(key);
    }
    return found;
  };
  const holdsAnything = async (folder: string) => {
    // `0` is the character after `/`.
    const inside = fragment('key > ? AND key < ?', `${folder}/`, `${folder}0`);
    return (await rowsOf(sql, compose`SELECT 1 FROM heads WHERE ${inside} AND ${visible} LIMIT 1`)).length > 0;
  };
  return {
    existing: (keys) =>
      keysWhere(
        (folds) => compose`SELECT key FROM heads WHERE fold IN ${folds}`,
        keys.map((key) => foldCase(storable(key))),
      ),
    named: (names) =>
      keysWhere(
        (some) =>
          compose`SELECT key FROM documents WHERE name IN ${some} UNION ALL SELECT key FROM blobs WHERE name IN ${some}`,
        names.map((name) => shortened(storable(name))),
      ),
    async folders(folders) {
      const answers = await Promise.all(folders.map((folder) => holdsAnything(storable(folder))));
      return folders.filter((_folder, at) => answers[at]);
    },
  };
}

export function isAtPlace(place: KeyPlace, key: string): boolean {
  return 'key' in place ? key === place.key : key.startsWith(place.folder);
}

export function linkResolver(database: Queryable, scope: string): LinkResolver {
  return new LinkResolver(storedKeys(database, scope));
}
