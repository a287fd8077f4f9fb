import { damaged } from '../../base/digest.js';
import { isDocumentKey } from '../../document/keys.js';
import { Relocation } from '../../document/links/relocation.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Lives } from '../../store/queries/lives.js';
import type { LoggedChange } from '../../store/queries/log.js';
import { readFloors } from '../../store/queries/periods.js';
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

/** A change, or the sum of several edits that follow one another, of which `first_revision` is the earliest. A move has an `old_key`. */
export type Undoable = LoggedChange & { first_revision?: number; old_key?: string };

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
    readonly lives: Lives,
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
    await (content ? transaction.put(key, content, type) : transaction.remove(key));
    if (!content || !head) await this.settle(change, content && key);
  }

  /** A text says why it cannot be undone, and undefined that there is nothing left to undo. */
  async plan(change: Undoable): Promise<Undone | string | undefined> {
    const { transaction, caller } = this.context;
    const { key, endedAt, isHandled } = await this.locate(change);
    if (change.version === null) {
      const staysDeleted = key === undefined && (endedAt === change.revision || isHandled);
      return staysDeleted ? this.planReturn(change) : undefined;
    }
    if (key !== undefined && (await this.hasLostOrigin(change)))
      return 'it came from another key, whose history this bundle does not have';
    if (key !== undefined && key !== change.key && (change.old_version === null || !inScope(caller, key)))
      return 'it has been moved since';
    const head = key === undefined ? undefined : await transaction.head(key);
    if (!head) return change.old_version === null ? undefined : 'it has been deleted since';
    return this.merged(change, head);
  }

  /** The head without the change, by the three-way rule that sync follows. */
  async merged(change: Undoable, head: Head): Promise<Undone | string> {
    const { transaction, staging } = this.context;
    const before = await this.before(change, head.key);
    const left = change.version === head.version ? head : await this.contentOf(change.key, change.version);
    const base =
      left === head || !left ? left : await this.afterLaterMoves(left, change.revision, change.key, head.key);
    if (base) transaction.keep(base);
    const result = await reconcileContent(transaction, staging, head.key, {
      base: base?.version,
      ours: before,
      theirs: head,
    });
    if ('conflicts' in result) return `it has been changed since: ${result.conflicts.join(', ')}`;
    const type = head.content_type === change.content_type ? change.old_type : null;
    return { key: head.key, head, content: result.content, type: type ?? head.content_type };
  }

  /** A key that seems to be created may be a move whose other half is gone, unless one write both made and moved it. */
  private async hasLostOrigin({ key, revision, moved, author, old_version }: LoggedChange): Promise<boolean> {
    if (old_version !== null || moved === null || moved === key) return false;
    const { transaction } = this.context;
    const origin = await this.lives.changeAt(moved, revision);
    const isPurged = origin?.revision === revision && origin.action === 'purged';
    return author !== null || isPurged || (await readFloors(transaction))(moved) >= revision;
  }

  /** What a key held at a revision, and its key by now. That is undefined where it is gone. */
  private async find(key: string, revision: number) {
    const fate = await this.lives.fateOf(key, revision);
    const isHandled = this.places.has(fate.object);
    const lastKey = fate.endedAt === undefined ? fate.key : undefined;
    return { ...fate, isHandled, key: isHandled ? this.places.get(fate.object) : lastKey };
  }

  /** Earlier text has missed the moves since then, of its own document too, so its links are rewritten now. */
  private async afterLaterMoves(content: Content, since: number, keyThen: string, keyNow: string): Promise<Content> {
    const { transaction, caller } = this.context;
    const later = this.lives.moves.filter(({ revision, key }) => revision > since && key !== keyThen);
    const own = keyThen === keyNow ? [] : [new Relocation(keyThen, keyNow)];
    if (later.length + own.length === 0 || !isDocumentKey(keyThen) || content.size > MAX_DOCUMENT_BYTES) return content;
    const mentions = mentionTest(await transaction.bytes(content));
    const relocations = [];
    for (const from of new Set(later.map((move) => move.key).filter(mentions))) {
      const to = (await this.lives.changeAt(from, since))?.version && (await this.find(from, since)).key;
      if (to && to !== from && inScope(caller, to)) relocations.push(new Relocation(from, to));
    }
    return afterMissedMoves(this.context, keyThen, content, [...relocations, ...own]);
  }

  private async planReturn(change: LoggedChange): Promise<Undone | string | undefined> {
    const { transaction } = this.context;
    const { key } = change;
    const head = await transaction.head(key);
    if (head) return head.version === change.old_version ? undefined : 'its key has been taken since';
    if (await transaction.obstacle(key)) return 'another key is in its way';
    return { key, head, content: await this.before(change, key), type: change.old_type ?? '' };
  }

  private async before(change: Undoable, keyNow: string): Promise<Content | undefined> {
    const { key, old_key, old_version, revision, first_revision = revision } = change;
    const content = await this.contentOf(key, old_version);
    return content && this.afterLaterMoves(content, first_revision, old_key ?? key, old_key ?? keyNow);
  }

  private async contentOf(key: string, version: string | null): Promise<Content | undefined> {
    if (version === null) return undefined;
    const size = await this.context.transaction.sizeOf(version);
    if (size === undefined) throw damaged(version, null, key);
    return { version, size };
  }
}
