import { groupBy } from '../base/collections.js';
import { lazily } from '../base/waiting.js';
import { changeAt, lastMove } from '../store/queries/history.js';
import { basesOf } from '../store/queries/sharing.js';
import type { Transaction } from '../store/write/transaction.js';
import type { IncomingFile } from './incoming.js';
import type { Ledger } from './ledger.js';
import type { SyncHost } from './session.js';

/**
 * Finds the documents that one side moved, and that the other deleted, edited or moved to another name. Key by key the
 * new key would pass, and leave two copies, or bring back a document or a passage that was taken out.
 * Returns the new keys that are therefore in conflict, each with its old key.
 */
export async function findContestedMoves(
  transaction: Transaction,
  ledger: Ledger,
  files: readonly IncomingFile[],
  warn: SyncHost['warn'],
): Promise<Map<string, string>> {
  const contested = new Map<string, string>();
  const arrivals = lazily(() => new Arrivals(files, ledger));
  for (const file of files) {
    const base = ledger.baseOf(file.key);
    if (!base || file.content?.version === base.version || (await transaction.head(file.key))) continue;
    const ours = await ourUnpublishedMove(transaction, file.key);
    const theirs = file.content ? undefined : arrivals().successorOf(file.key, base.version);
    if (ours !== undefined && !arrivals().has(ours)) {
      contested.set(ours, file.key);
      const unmoved = file.content ? 'edited' : 'deleted';
      const fate = theirs === undefined ? unmoved : `moved to ${theirs}`;
      warn({ code: 'MOVE_CONTESTED', message: `${file.key} was moved to ${ours} here, and ${fate} on the branch` });
    } else if (ours === undefined && theirs !== undefined && !(await hasEverHad(transaction, theirs, file.key))) {
      contested.set(theirs, file.key);
      warn({ code: 'MOVE_CONTESTED', message: `${file.key} was deleted here, and moved to ${theirs} on the branch` });
    }
  }
  return contested;
}

async function ourUnpublishedMove(transaction: Transaction, key: string): Promise<string | undefined> {
  const move = await lastMove(transaction, key);
  const isPublished = move && (await basesOf(transaction, [move.key])).size > 0;
  return isPublished ? undefined : move?.key;
}

/** Whether this store made that move itself, as a backup's original may have, or has something else under the key. */
async function hasEverHad(transaction: Transaction, key: string, oldKey: string): Promise<boolean> {
  return (await transaction.head(key)) !== undefined || (await changeAt(transaction, oldKey))?.moved === key;
}

/** The files that are new on the branch. */
class Arrivals {
  private readonly keys: Set<string>;
  private readonly byVersion: Map<string | undefined, IncomingFile[]>;
  /** For each removed file, the key that its commit says it moved to. */
  private readonly departures: Map<string, string | undefined>;

  constructor(files: readonly IncomingFile[], ledger: Ledger) {
    const added = files.filter(({ key, content }) => content && !ledger.baseOf(key));
    this.keys = new Set(added.map(({ key }) => key));
    this.byVersion = groupBy(added, ({ content }) => (content?.size ? content.version : undefined));
    this.departures = new Map(files.filter(({ content }) => !content).map(({ key, notes }) => [key, notes[0]?.moved]));
  }

  has(key: string): boolean {
    return this.keys.has(key);
  }

  /** Where a removed file went: as Sheaf's commits say, or else the one new file with its bytes, as after `git mv`. */
  successorOf(oldKey: string, version: string): string | undefined {
    const visited = new Set<string>();
    for (
      let key = this.departures.get(oldKey);
      key !== undefined && !visited.has(key);
      key = this.departures.get(key)
    ) {
      if (this.keys.has(key)) return key;
      visited.add(key);
    }
    const [only, another] = this.byVersion.get(version) ?? [];
    return another ? undefined : only?.key;
  }
}
