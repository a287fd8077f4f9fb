import { slices } from '../../base/collections.js';
import { idOf, keyOfId, usualSpelling } from '../../document/keys.js';
import { isReached } from '../../document/links/resolver.js';
import { findLinks, linksThatMayReach, type ResolvedLink } from '../../store/queries/links.js';
import type { WriteContext } from '../core/operation.js';
import { pageSize } from '../core/paging.js';

const MAX_WARNINGS = 20;

/** The links of some documents that reach nothing, by their documents and their texts. */
async function brokenLinksOf({ transaction, caller }: WriteContext, keys: readonly string[]): Promise<ResolvedLink[]> {
  const groups = [];
  for (const some of slices(keys, 2000)) {
    const links = await findLinks(
      transaction,
      { from: { keys: some }, scope: caller.scope },
      { limit: pageSize({ limit: 0 }), checked: true },
    );
    groups.push(links.filter(({ reach }) => !isReached(reach)));
  }
  return groups.flat();
}

/** Called before files are renamed, which rewrites no link. Returns the function that warns, afterwards, of those that broke. */
export async function watchLinks(
  context: WriteContext,
  moves: readonly { from: string; to: string }[],
): Promise<() => Promise<void>> {
  if (moves.length === 0) return () => Promise.resolve();
  const { transaction, caller, warn } = context;
  const newKeys = new Map(moves.map(({ from, to }) => [usualSpelling(from), to]));
  const inbound = await linksThatMayReach(transaction, [...newKeys.keys()], caller.scope);
  const sources = [...new Set([...inbound.map(({ source }) => keyOfId(source)), ...newKeys.keys()])];
  const keyNow = (key: string) => newKeys.get(key) ?? key;
  const known = new Set(
    (await brokenLinksOf(context, sources)).map(({ from, text }) => `${idOf(keyNow(keyOfId(from)))}\n${text}`),
  );
  return async () => {
    const broken = (await brokenLinksOf(context, sources.map(keyNow))).filter(
      ({ from, text }) => !known.has(`${from}\n${text}`),
    );
    for (const { from, to } of broken.slice(0, MAX_WARNINGS))
      warn({
        code: 'LINK_BROKEN',
        message: `after a rename, the link from ${from} to ${to} reaches nothing; move rewrites links, and a rename does not`,
      });
    const more = broken.length - MAX_WARNINGS;
    if (more > 0) warn({ code: 'MORE_WARNINGS', message: `${more} more links broke; see sheaf status` });
  };
}
