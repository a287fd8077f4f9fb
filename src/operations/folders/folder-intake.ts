import { SheafError } from '../../base/errors.js';
import { reconcile } from '../../document/merge/reconcile.js';
import {
  conflictsOfFolder,
  departuresOf,
  dropFolderConflicts,
  saveFolderConflicts,
} from '../../store/queries/folders.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import type { WriteContext } from '../core/operation.js';
import { watchLinks } from './broken-links.js';
import { carryOut, decide, earlierVersionsAmong, emptyCounts, type FileChange, keepAside } from './intake.js';
import type { SaveInput } from './save.js';

export const WAS_PURGED = 'its key was purged';

export interface SavedChange extends FileChange {
  path: string;
}

/** What became of a file that was not simply stored. Only a `conflict`, `held` or `refused` one is still an edit. */
export interface FileOutcome {
  path: string;
  outcome: 'merged' | 'outdated' | 'conflict' | 'held' | 'refused';
  reason?: string;
}

/** One call of `save`: what it does with each file, and what it has to report. */
export class FolderIntake {
  readonly counts = { ...emptyCounts(), moved: 0 };
  readonly outcomes: FileOutcome[] = [];
  private readonly conflicts: SavedChange[] = [];
  private readonly merged: SavedChange[] = [];
  private readonly transaction: Transaction;

  constructor(
    private readonly context: WriteContext,
    private readonly input: SaveInput,
  ) {
    this.transaction = context.transaction;
  }

  /** Refuses the others, with the halves of their renames. */
  withinScope(changes: SavedChange[]): SavedChange[] {
    const { caller } = this.context;
    const outside = changes.filter(({ key }) => !inScope(caller, key));
    const refused = new Set(outside.flatMap(({ path }) => [path, this.input.moves?.[path] ?? path]));
    for (const path of refused) this.outcomes.push({ path, outcome: 'refused', reason: outOfScope(caller).message });
    return changes.filter(({ path }) => !refused.has(path));
  }

  async setAside(changes: SavedChange[]): Promise<void> {
    await keepAside(this.transaction, await this.withRecordsCompleted(changes));
    await dropFolderConflicts(
      this.transaction,
      this.input.folder,
      changes.map(({ key }) => key),
    );
  }

  async takeIn(all: SavedChange[], conflicted: readonly string[]): Promise<void> {
    const { transaction, input } = this;
    if (conflicted.length > 0) await this.applySettlements(all, conflicted);
    const { moves, others } = await this.findMoves(await this.withRecordsCompleted(all));
    const changes = await this.withoutHeld(others);
    const warnOfBrokenLinks = await watchLinks(
      this.context,
      moves.map(({ from, to }) => ({ from: from.key, to: to.key })),
    );

    // Whatever leaves goes first, since it may be in the way of what arrives.
    const arriving = [];
    for (const move of moves) arriving.push({ ...move, arrive: await transaction.leave(move.from, move.to.key) });
    for (const change of changes) if (!change.content) await this.takeOne(change);
    for (const { from, gone, to, content, arrive } of arriving) {
      const reason = await this.obstacleTo(to.key);
      if (reason === undefined) {
        if ((await arrive(content)).version !== to.content?.version) this.noteMerged(to);
        this.counts.moved++;
      } else {
        await transaction.put(from.key, from, from.content_type);
        for (const { path } of [gone, to]) this.outcomes.push({ path, outcome: 'refused', reason });
      }
    }
    for (const change of changes) if (change.content) await this.takeOne(change);

    await keepAside(transaction, [...this.merged, ...this.conflicts]);
    await dropFolderConflicts(transaction, input.folder, conflicted);
    if (this.conflicts.length > 0 && input.on_conflict !== 'set_aside') {
      const rowOf = ({ key, base, content }: SavedChange) => ({
        folder: input.folder,
        key,
        base: base ?? null,
        ours: content?.version ?? null,
        settled: 0,
      });
      await saveFolderConflicts(transaction, [
        ...new Map(this.conflicts.map((change) => [change.key, rowOf(change)])).values(),
      ]);
    }
    await warnOfBrokenLinks();
  }

  /** What a file held when its conflict was resolved has been dealt with, so only what has changed since is an edit. */
  private async applySettlements(changes: SavedChange[], conflicted: readonly string[]): Promise<void> {
    const flagged = new Set(conflicted);
    const rows = await conflictsOfFolder(this.transaction, this.input.folder);
    const settled = new Map(
      rows.filter(({ key, settled }) => settled && flagged.has(key)).map((row) => [row.key, row]),
    );
    for (const change of changes) {
      const row = settled.get(change.key);
      if (row) change.base = row.ours ?? undefined;
    }
  }

  /** Gives a file with no record its own version as its base, if it is an old copy. That of a purged key is held. */
  private async withRecordsCompleted(changes: SavedChange[]): Promise<SavedChange[]> {
    const { transaction, input } = this;
    const absent = [];
    const maybeOld = [];
    for (const change of changes) {
      const head = change.content && (await transaction.head(change.key));
      if (change.content && !head) absent.push(change);
      else if (head && change.base === undefined && head.version !== change.content?.version) maybeOld.push(change);
    }
    const departures = new Map(
      (
        await departuresOf(
          transaction,
          absent.map(({ key }) => key),
        )
      ).map((row) => [row.key, row]),
    );
    const purged = new Set<SavedChange>();
    for (const change of absent) {
      const departure = departures.get(change.key);
      if (departure?.action === 'purged' && input.yes) change.base = undefined;
      else if (departure?.action === 'purged') purged.add(change);
      else if (departure && change.base === undefined && departure.revision > (input.seen ?? Infinity))
        maybeOld.push(change);
    }
    for (const change of await earlierVersionsAmong(transaction, maybeOld)) change.base = change.content?.version;
    for (const { path } of purged) this.outcomes.push({ path, outcome: 'held', reason: WAS_PURGED });
    return changes.filter((change) => !purged.has(change));
  }

  /** A rename is a move where the old key is still there, the new one is free, and any edits of the two sides merge. */
  private async findMoves(changes: SavedChange[]) {
    const byItsPath = new Map(changes.map((change) => [change.path, change]));
    const moves = [];
    for (const [newPath, oldPath] of Object.entries(this.input.moves ?? {})) {
      const [to, gone] = [byItsPath.get(newPath), byItsPath.get(oldPath)];
      if (!to?.content || !gone || gone.content) continue;
      const [from, taken] = [await this.transaction.head(gone.key), await this.transaction.head(to.key)];
      if (!from || (taken && taken.key !== from.key)) continue;
      const decision = await decide(this.context, { ...gone, content: to.content }, from);
      if (decision.verdict === 'conflict') continue;
      const content = decision.verdict === 'store' ? (decision.content ?? from) : from;
      moves.push({ from, gone, to, content });
      for (const path of [newPath, oldPath]) byItsPath.delete(path);
    }
    return { moves, others: [...byItsPath.values()] };
  }

  /** The folder's side says where files that vanish or go back are more likely an accident than a person's wish. */
  private async withoutHeld(changes: SavedChange[]): Promise<SavedChange[]> {
    const { doubt } = this.input;
    if (doubt === undefined) return changes;
    const effective = [];
    for (const change of changes) {
      const head = await this.transaction.head(change.key);
      const verdict = reconcile(change.key, {
        base: change.base,
        ours: change.content?.version,
        theirs: head?.version,
      });
      if (verdict !== 'agreed' && verdict !== 'theirs' && change.base !== undefined) effective.push(change);
    }
    const returning = await earlierVersionsAmong(this.transaction, effective);
    const suspect = [...returning, ...effective.filter(({ content }) => !content)];
    const held = new Set(suspect.length > 1 || doubt === 'any' ? suspect : []);
    const how =
      doubt === 'any' ? 'when another folder took the place of this one' : 'with others at once, as after git clean';
    for (const { path, content } of held) {
      const reason = `it ${content ? 'returned to an earlier version' : 'vanished'} ${how}`;
      this.outcomes.push({ path, outcome: 'held', reason });
    }
    return changes.filter((change) => !held.has(change));
  }

  /** The head is not what the file holds, so the file's own bytes are kept beside it. */
  private noteMerged(change: SavedChange): void {
    this.merged.push(change);
    this.outcomes.push({ path: change.path, outcome: 'merged' });
  }

  private async obstacleTo(key: string): Promise<string | undefined> {
    const head = await this.transaction.head(key);
    if (head?.key === key) return undefined;
    const obstacle = head
      ? { key: head.key, reason: 'they differ only by letter case' }
      : await this.transaction.obstacle(key);
    if (!obstacle) return undefined;
    return inScope(this.context.caller, obstacle.key)
      ? `it cannot be stored beside ${obstacle.key}: ${obstacle.reason}`
      : 'it cannot be stored under that name';
  }

  private async takeOne(change: SavedChange): Promise<void> {
    const { path, key, content } = change;
    const head = await this.transaction.head(key);
    const decision = await decide(this.context, change, head?.key === key ? head : undefined);
    const reason = content && decision.verdict === 'store' ? await this.obstacleTo(key) : undefined;
    if (reason !== undefined) this.outcomes.push({ path, outcome: 'refused', reason });
    else if (decision.verdict === 'store') {
      try {
        if (!(await carryOut(this.transaction, change, decision, this.counts))) this.noteMerged(change);
      } catch (error) {
        if (!(error instanceof SheafError) || error.details.reason !== 'claim_not_kept') throw error;
        this.outcomes.push({ path, outcome: 'refused', reason: error.message });
      }
    } else if (decision.verdict !== 'agreed') {
      if (decision.verdict === 'conflict') this.conflicts.push(change);
      this.outcomes.push({ path, outcome: decision.verdict });
    }
  }
}
