import {
  type ConflictRecord,
  conflictRecords,
  type ConflictSide,
  replaceConflicts,
} from '../store/queries/conflicts.js';
import { advanceBase, basesOf, type HeldPath, replaceHeldPaths, type SyncBase } from '../store/queries/sharing.js';
import type { Transaction } from '../store/write/transaction.js';
import { hold } from './held.js';
import type { Incoming, IncomingFile } from './incoming.js';

/** What a store knows of the branch: each key's base, the conflicts and the held paths. It is edited here, and saved once. */
export class Ledger {
  private readonly advanced = new Set<string>();
  private readonly sides: ConflictSide[] = [];

  private constructor(
    private readonly transaction: Transaction,
    private readonly bases: Map<string, SyncBase>,
    readonly conflicts: Map<string, ConflictRecord>,
    private readonly held: HeldPath[],
  ) {}

  /** It knows the bases of the keys that the commits touch or name, and of those in conflict. */
  static async load(transaction: Transaction, { files, notes, held }: Incoming): Promise<Ledger> {
    const conflicts = new Map((await conflictRecords(transaction)).map((record) => [record.key, record]));
    const keys = new Set([...files.map(({ key }) => key), ...notes.keys(), ...conflicts.keys()]);
    return new Ledger(transaction, await basesOf(transaction, [...keys]), conflicts, [...held]);
  }

  baseOf(key: string): SyncBase | undefined {
    return this.bases.get(key);
  }

  /** Notes what the branch has for a key. The next merge starts from that, also where our side stood. */
  advance(key: string, base: SyncBase | undefined): void {
    if (base) this.bases.set(key, base);
    else this.bases.delete(key);
    this.advanced.add(key);
  }

  /** A file that did not arrive with these commits has nothing to fetch again. */
  holdBack({ oid, ...file }: IncomingFile, reason: string): void {
    if (oid !== undefined) this.held.push(hold({ ...file, oid }, reason));
  }

  /** Keeps both the common version and theirs readable. A conflict that is open already stays as it began, but for its actors. */
  async openConflict(record: ConflictRecord, contentType: string): Promise<void> {
    const { key, base, first_theirs: theirs } = record;
    this.conflicts.set(key, { ...(this.conflicts.get(key) ?? record), actors: record.actors });
    // `gc` may have dropped the base of a key that was deleted here.
    const hasBase = base !== null && (await this.transaction.sizeOf(base)) !== undefined;
    const { revision } = this.transaction.state;
    for (const version of [hasBase ? base : null, theirs])
      if (version !== null) this.sides.push({ key, version, content_type: contentType, revision });
  }

  async save(): Promise<void> {
    const { transaction } = this;
    const keys = [...this.advanced];
    const present = keys.flatMap((key) => this.bases.get(key) ?? []);
    const gone = keys.filter((key) => !this.bases.has(key));
    await advanceBase(transaction, present, gone);
    await replaceConflicts(transaction, [...this.conflicts.values()], this.sides);
    await replaceHeldPaths(transaction, this.held);
  }
}
