import { damaged } from '../../base/digest.js';
import { isDocumentKey } from '../../document/keys.js';
import { Relocation } from '../../document/links/relocation.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { pastState } from '../../store/queries/history.js';
import type { Lives } from '../../store/queries/lives.js';
import type { LoggedChange } from '../../store/queries/log.js';
import { reconcileContent } from '../../store/reconciling.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { inScope } from '../core/caller.js';
import type { WriteContext } from '../core/operation.js';
import { afterMissedMoves, mentionTest } from './missed-moves.js';

/** Why a change cannot be undone. */
export interface UndoConflict {
  key: string;
  revision: number;
  reason: string;
}

/** A change, or the sum of several edits that follow one another, of which `first_revision` is the earliest. */
export type Undoable = LoggedChange & { first_revision?: number };

/** What undoing one change would leave under a key. Undefined content removes it. */
export interface Undone {
  key: string;
  head: Head | undefined;
  content: Content | undefined;
  type: string;
}

/** One revert under way. It takes changes newest first, so each meets the bundle without the later ones. */
export class Undoing {
  readonly conflicts: UndoConflict[] = [];
  /** Where the objects are that it has moved, restored or removed. */
  private readonly places = new Map<string, string | undefined>();

  constructor(
    readonly context: WriteContext,
    private readonly lives: Lives,
  ) {}

  refuse({ key, revision }: LoggedChange, reason: string): void {
    this.conflicts.push({ key, revision, reason });
  }

  /** The object that a change left or, for a deletion, removed. */
  locate({ key, revision, version, old_revision }: LoggedChange) {
    return this.find(key, version === null ? (old_revision ?? revision) : revision);
  }

  async settle(change: LoggedChange, key: string | undefined): Promise<void> {
    this.places.set((await this.locate(change)).object, key);
  }

  /** Undoes a change that is no move, or records why not. */
  async undo(change: Undoable): Promise<void> {
    const undone = await this.plan(change);
    if (typeof undone === 'string') this.refuse(change, undone);
    else if (undone) await this.carryOut(change, undone);
  }

  async carryOut(change: Undoable, { key, head, content, type }: Undone): Promise<void> {
    const { transaction } = this.context;
    await (content
      ? transaction.put(key, await this.withLaterMoves(change, key, content, !head), type)
      : transaction.remove(key));
    if (!content || !head) await this.settle(change, content && key);
  }

  /** A text says why it cannot be undone, and undefined that there is nothing left to undo. */
  async plan(change: LoggedChange): Promise<Undone | string | undefined> {
    const { transaction, caller } = this.context;
    const { key, endedAt, isHandled } = await this.locate(change);
    if (change.version === null) {
      const staysDeleted = key === undefined && (endedAt === change.revision || isHandled);
      return staysDeleted ? this.planReturn(change) : undefined;
    }
    if (key !== undefined && key !== change.key && (change.old_version === null || !inScope(caller, key)))
      return 'it has been moved since';
    const head = key === undefined ? undefined : await transaction.head(key);
    if (!head) return change.old_version === null ? undefined : 'it has been deleted since';
    return this.merged(change, head);
  }

  /** The head without the change, by the three-way rule that sync follows. */
  async merged(change: LoggedChange, head: Head): Promise<Undone | string> {
    const { transaction, staging } = this.context;
    const sides = { base: change.version ?? undefined, ours: await this.before(change), theirs: head };
    const result = await reconcileContent(transaction, staging, head.key, sides);
    if ('conflicts' in result) return `it has been changed since: ${result.conflicts.join(', ')}`;
    const type = head.content_type === change.content_type ? change.old_type : null;
    return { key: head.key, head, content: result.content, type: type ?? head.content_type };
  }

  /** What a key held at a revision, and its key by now. That is undefined where it is gone. */
  private async find(key: string, revision: number) {
    const fate = await this.lives.fateOf(key, revision);
    const isHandled = this.places.has(fate.object);
    const lastKey = fate.endedAt === undefined ? fate.key : undefined;
    return { ...fate, isHandled, key: isHandled ? this.places.get(fate.object) : lastKey };
  }

  /** Text that comes back has missed the moves since it went, so its links are rewritten now. */
  private async withLaterMoves(change: Undoable, key: string, content: Content, isWhole: boolean): Promise<Content> {
    const { transaction } = this.context;
    const since = change.first_revision ?? change.revision;
    const later = this.lives.moves.filter(({ revision }) => revision > since);
    if (later.length === 0 || !isDocumentKey(key) || content.size > MAX_DOCUMENT_BYTES) return content;
    const mentions = mentionTest(await transaction.bytes(content));
    const relocations = [];
    for (const from of new Set(later.map((move) => move.key).filter(mentions))) {
      const to = (await pastState({ sql: transaction.unbuffered }, from, since)) && (await this.find(from, since)).key;
      // In text that has been edited since, a link to the old key may mean what is there now.
      const isMeant = isWhole || !(await transaction.peek(from));
      if (to && to !== from && isMeant && inScope(this.context.caller, to)) relocations.push(new Relocation(from, to));
    }
    return afterMissedMoves(this.context, key, content, relocations);
  }

  private async planReturn(change: LoggedChange): Promise<Undone | string | undefined> {
    const { transaction } = this.context;
    const { key } = change;
    const head = await transaction.head(key);
    if (head) return head.version === change.old_version ? undefined : 'its key has been taken since';
    if (await transaction.obstacle(key)) return 'another key is in its way';
    return { key, head, content: await this.before(change), type: change.old_type ?? '' };
  }

  private async before({ key, old_version: version }: LoggedChange): Promise<Content | undefined> {
    if (version === null) return undefined;
    const size = await this.context.transaction.sizeOf(version);
    if (size === undefined) throw damaged(version, null, key);
    return { version, size };
  }
}
