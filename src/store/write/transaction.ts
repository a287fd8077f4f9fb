import { SheafError } from '../../base/errors.js';
import { foldCase, foldersOf, ROSTER_KEY, sameObject } from '../../document/keys.js';
import type { Diff } from '../../protocol/envelope.js';
import type { Sql } from '../backend.js';
import type { Row } from '../schema.js';
import { type Head, type Readable, Snapshot } from '../snapshot.js';
import type { WriteBuffer } from './buffer.js';
import type { Content } from './staging.js';

/** Who made a write, and how. */
export type Authorship = Omit<Row<'revisions'>, 'revision' | 'timestamp'>;

interface Provenance {
  /** Who made the change in another clone. */
  author?: string;
  /** The key that this one was moved from, or to. */
  moved?: string;
  /** A removal that ends the key's history: only followers of changes still see it. */
  purged?: boolean;
}

export interface Change extends Provenance {
  key: string;
  before: Head | undefined;
  after: Head | undefined;
  /** The bytes of `after`, readable even if the write is taken back. */
  content?: Content;
}

/** The one write path. All that a request changes through it becomes one revision. */
export class Transaction extends Snapshot {
  /** The revision that this write takes if it changes something. */
  readonly revision: number;
  /** Every key whose head the write has looked at. */
  readonly consulted: string[] = [];
  private readonly step: Change[] = [];
  private readonly touched = new Map<string, Change>();

  constructor(private readonly buffer: WriteBuffer) {
    super(buffer.backend, flushingSql(buffer), buffer.state, buffer.memo);
    this.revision = buffer.state.revision + 1;
  }

  override head(key: string): Promise<Head | undefined> {
    if (this.consulted.at(-1) !== key) this.consulted.push(key);
    return super.head(key);
  }

  /** Looks up many heads at once, for a write that is about to ask for each. */
  preload(keys: readonly string[]): Promise<void> {
    return this.buffer.preload(keys.map(foldCase));
  }

  /** The live key that a new one cannot stand beside: the same but for letter case, or a file where it needs a folder. */
  async obstacle(key: string): Promise<{ key: string; reason: string } | undefined> {
    const fold = foldCase(key);
    const twin = await this.buffer.head(fold);
    if (twin)
      return sameObject(twin.key, key) ? undefined : { key: twin.key, reason: 'they differ only by letter case' };
    let other = await this.buffer.keyInside(fold);
    for (const folder of foldersOf(fold)) other ??= (await this.buffer.head(folder))?.key;
    return other === undefined ? undefined : { key: other, reason: 'one path would be both a file and a folder' };
  }

  /** Makes content the head of a key, and returns that head. Equal content of an equal type changes nothing. */
  async put(key: string, content: Content, contentType: string, provenance: Provenance = {}): Promise<Head> {
    const current = await this.head(key);
    const obstacle = current ? undefined : await this.obstacle(key);
    if (obstacle) {
      throw new SheafError('CONFLICT', `${key} cannot be stored beside ${obstacle.key}: ${obstacle.reason}`, {
        details: { key, other_key: obstacle.key },
      });
    }
    this.buffer.addContent(content);
    const { version, size } = content;
    const holds = (head?: Head): head is Head => head?.version === version && head.content_type === contentType;
    if (holds(current)) return current;
    const storedKey: string = (current as Head | undefined)?.key ?? key;
    const original = this.touched.get(storedKey)?.before;
    const head = {
      fold: foldCase(key),
      key: storedKey,
      version,
      revision: this.revision,
      size,
      content_type: contentType,
    };
    const after = holds(original) ? original : head;
    this.record({ key: storedKey, before: current, after, content, ...provenance });
    return after;
  }

  /** False where the key was absent. */
  async remove(key: string, provenance: Provenance = {}): Promise<boolean> {
    const current = await this.head(key);
    if (current) this.record({ key: current.key, before: current, after: undefined, ...provenance });
    return current !== undefined;
  }

  /** Stores content that no head has, such as the other side of a conflict. */
  keep(content: Content): void {
    this.buffer.addContent(content);
  }

  addRequest(row: Row<'requests'>): void {
    this.buffer.addRequest(row);
  }

  request(caller: string, id: string): Promise<Row<'requests'> | undefined> {
    return this.buffer.request(caller, id);
  }

  override get unbuffered(): Sql {
    return this.buffer.direct;
  }

  get changes(): Change[] {
    return [...this.touched.values()];
  }

  /** What has changed since this was last called, for a write that is made of several requests. */
  takeStep(): Diff {
    return diffOf(this.step.splice(0));
  }

  /** Records the revision, if anything changed, and returns what did. */
  async seal(authorship: Authorship): Promise<Diff> {
    const { changes, revision } = this;
    if (changes.length > 0) {
      if (this.touched.has(ROSTER_KEY)) await this.revokeTokensOfFormerMembers();
      this.buffer.addRows('revisions', [{ ...authorship, revision, timestamp: new Date().toISOString() }]);
      this.buffer.addRows(
        'history',
        changes.map((change) => historyRow(change, revision)),
      );
      if (this.state.shared)
        this.buffer.addRows(
          'sync_outbox',
          changes.map(({ key }) => ({ key })),
        );
      this.state.revision = revision;
    }
    return diffOf(changes);
  }

  protected override headByFold(fold: string): Promise<Head | undefined> {
    return this.buffer.head(fold);
  }

  protected override locate(content: Readable) {
    return super.locate({ ...content, ...this.buffer.content(content.version) });
  }

  private record(change: Change): void {
    const { key, after } = change;
    const earlier = this.touched.get(key);
    const before = earlier ? earlier.before : change.before;
    // A new document under a key that another has just left came from nowhere: it is marked with its own key.
    const moved = earlier?.moved && !earlier.after ? key : earlier?.moved;
    this.buffer.setHead(foldCase(key), after);
    this.step.push(change);
    if (key === ROSTER_KEY) this.buffer.memo.clear();
    if (before === after) this.touched.delete(key);
    else this.touched.set(key, earlier ? { ...change, before, moved: change.moved ?? moved } : change);
  }

  /** For good: a roster that later brings the same id back does not bring the tokens back. */
  private async revokeTokensOfFormerMembers(): Promise<void> {
    const ids = (await this.roster()).members.map(({ id }) => id);
    await this.sql.run('UPDATE tokens SET revoked = 1 WHERE revoked = 0 AND NOT (member_id IN ?)', [ids]);
  }
}

type Action = 'created' | 'updated' | 'deleted';

function actionOf({ before, after }: Change): Action {
  if (!after) return 'deleted';
  return before ? 'updated' : 'created';
}

function diffOf(changes: readonly Change[]): Diff {
  const keys = (wanted: Action) => changes.filter((change) => actionOf(change) === wanted).map(({ key }) => key);
  return { added: keys('created'), changed: keys('updated'), deleted: keys('deleted') };
}

function historyRow(change: Change, revision: number): Row<'history'> {
  const { key, after, author = null, moved = null } = change;
  const [version, content_type] = [after?.version ?? null, after?.content_type ?? null];
  return { key, revision, action: change.purged ? 'purged' : actionOf(change), version, content_type, author, moved };
}

function flushingSql(buffer: WriteBuffer): Sql {
  return {
    all: async (text, parameters) => (await buffer.sql()).all(text, parameters),
    get: async (text, parameters) => (await buffer.sql()).get(text, parameters),
    run: async (text, parameters) => (await buffer.sql()).run(text, parameters),
    upsert: async (table, rows) => (await buffer.sql()).upsert(table, rows),
  };
}
