import { SheafError } from '../base/errors.js';
import { ROSTER_KEY } from '../document/keys.js';
import { defaultType } from '../document/media-type.js';
import { changeAt } from '../store/queries/history.js';
import { saveSettings } from '../store/queries/settings.js';
import { advanceBase, basesOf, dropPendingCommits } from '../store/queries/sharing.js';
import type { Transaction } from '../store/write/transaction.js';
import { gatherIncoming, type Incoming, type IncomingFile } from './incoming.js';
import { integrate } from './integrate.js';
import { redact } from './remote-url.js';
import type { Session } from './session.js';
import type { Upstream } from './upstream.js';

const MOST_KEYS_PREVIEWED = 100;

/** What to do about the ways in which a rewritten branch differs from the last shared state. */
export interface RewriteChoice {
  keep?: boolean;
  drop?: boolean;
}

/** A rewrite may be a scrub, which must stand, or an accident, which must not. Only a person can tell. */
interface Survey {
  /** Keys that this bundle had from the branch, and that it no longer has. */
  missing: string[];
  /** Keys that it now has with other bytes. */
  different: string[];
  /** Keys that it has again, after they were deleted. */
  returning: IncomingFile[];
}

async function survey(transaction: Transaction, { files }: Incoming): Promise<Survey> {
  const keys = files.map(({ key }) => key);
  const bases = await basesOf(transaction, keys);
  await transaction.preload(keys);
  const found: Survey = { missing: [], different: [], returning: [] };
  // A key whose file changed its Unicode form is there twice, and its presence comes last.
  for (const file of new Map(files.map((each) => [each.key, each])).values()) {
    const { key, content } = file;
    const base = bases.get(key);
    const head = await transaction.head(key);
    if (!base && !head && content && (await changeAt(transaction, key))) found.returning.push(file);
    if (!base || !head) continue;
    if (!content) found.missing.push(key);
    // The roster merges member by member, and there a removal always stands.
    else if (key !== ROSTER_KEY && ![base.version, head.version].includes(content.version)) found.different.push(key);
  }
  return found;
}

export function previewOf(keys: readonly string[]): { count: number; keys: string[] } {
  return { count: keys.length, keys: keys.slice(0, MOST_KEYS_PREVIEWED) };
}

function needsChoice(upstream: Upstream, { missing, different, returning }: Survey): SheafError {
  const returned = returning.map(({ key }) => key);
  const keys = [...missing, ...different, ...returned];
  const preview = {
    url: redact(upstream.url),
    branch: upstream.branch,
    missing: previewOf(missing),
    different: previewOf(different),
    returning: previewOf(returned),
  };
  const choices =
    'add --drop to follow the branch, which leaves them in this history, or --keep to publish them as they are here';
  return new SheafError(
    'FORBIDDEN',
    `the rewritten branch differs from the last sync in ${keys[0]} (${keys.length} in all), perhaps on purpose; ${choices}`,
    {
      details: { reason: 'branch_rewritten', preview },
      help: ['sync', '--help'],
    },
  );
}

/** Sets the bases so that the merge keeps our side. Where the branch has other bytes, that is a conflict. */
async function keepOurSide(transaction: Transaction, { missing, different, returning }: Survey): Promise<void> {
  const asIfJustDeleted = returning.flatMap(({ key, path, mode, content }) =>
    content ? [{ key, path, mode, version: content.version, content_type: defaultType(key) }] : [],
  );
  await advanceBase(transaction, asIfJustDeleted, [...missing, ...different]);
}

/** Takes in a tip that does not descend from the last shared commit, and ties the bundle to it, all or nothing. */
export async function takeRewrittenBranch(
  session: Session,
  upstream: Upstream,
  tip: string,
  choice: RewriteChoice,
): Promise<void> {
  const { host } = session;
  const incoming = await gatherIncoming(session, upstream, tip, { isRewritten: true });
  const counts = await host.store.write(async (transaction) => {
    const found = await survey(transaction, incoming);
    const differs = found.missing.length + found.different.length + found.returning.length > 0;
    if (differs && !choice.keep && !choice.drop) throw needsChoice(upstream, found);
    if (choice.keep) await keepOurSide(transaction, found);
    await dropPendingCommits(transaction);
    await saveSettings(transaction, { url: upstream.url, branch: upstream.branch });
    return integrate(transaction, host, choice.keep ? { ...upstream, commit: null } : upstream, incoming);
  });
  session.done.pulled += counts.pulled;
  session.done.merged += counts.merged;
}
