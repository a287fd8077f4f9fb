import { SheafError } from '../../base/errors.js';
import { foldCase, foldersOf, isDocumentKey, ROSTER_KEY, sameObject } from '../../document/keys.js';
import { fixedType } from '../../document/media-type.js';
import type { Diff } from '../../protocol/envelope.js';
import type { Sql } from '../backend.js';
import { keptAsDifferences } from '../queries/differences.js';
import type { KeptRequest } from '../queries/requests.js';
import { revokeTokensOfAllBut } from '../queries/tokens.js';
import { FORMAT_VERSION, LEAST_BYTES_FOR_DIFFERENCE } from '../schema.js';
import { type ContentReference, type Head, Snapshot } from '../snapshot.js';
import { auditChanges, isAudited } from './auditing.js';
import type { WriteBuffer } from './buffer.js';
import { type Authorship, type Change, diffOf, historyRow, type Provenance } from './changes.js';
import type { Content } from './staging.js';

/** Content that a request has put under a key, which the admission step has yet to see. */
export interface Offer {
  key: string;
  content: Content;
  /** False where the key held it already. */
  isChange: boolean;
  /** The head that it follows, which for a move is under the old key. */
  replaces: Head | undefined;
}

/** The one write path. All that a request changes through it becomes one revision. */
export class Transaction extends Snapshot {
  /** The revision that this write takes if it changes something. */
  readonly revision: number;
  /** Every key whose head the write has looked at. */
  readonly consulted: string[] = [];
  /** The documents whose claims the write changes, or rests on. */
  readonly claimedKeys: string[] = [];
  /** Set by a write of keys that have been stored before, here or in a clone. Their folders may differ only by letter case. */
  allowsTwinFolders = false;
  /** Set by a write under a claim, to which a head that has changed only in its claim is the version that it read. */
  isUnderClaim = false;
  /** Has its say on the bytes of each put, for the admission step. `predecessor` is the head that they follow, perhaps under another key. */
  amend: ((key: string, content: Content, predecessor: Head | undefined) => Promise<Content>) | undefined;
  private readonly step: Change[] = [];
  private readonly offers: Offer[] = [];
  /** The key that each moved object had when the write began, since an atomic batch may move one several times. */
  private readonly firstKeys = new Map<string, string>();
  /** The last head of each key that has been removed. */
  private readonly departed = new Map<string, Head>();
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
    if (other !== undefined) return { key: other, reason: 'one path would be both a file and a folder' };
    for (const folder of this.allowsTwinFolders ? [] : foldersOf(key))
      other ??= await this.buffer.keyInTwinFolder(folder);
    return other === undefined ? undefined : { key: other, reason: 'their folders differ only by letter case' };
  }

  /** Makes content the head of a key, and returns that head. Equal content of an equal type changes nothing. */
  async put(key: string, offered: Content, contentType: string, provenance: Provenance = {}): Promise<Head> {
    const current = await this.head(key);
    const obstacle = current ? undefined : await this.obstacle(key);
    if (obstacle) {
      throw new SheafError('CONFLICT', `${key} cannot be stored beside ${obstacle.key}: ${obstacle.reason}`, {
        details: { key, other_key: obstacle.key },
      });
    }
    const predecessor = current ?? (provenance.moved === undefined ? undefined : this.departed.get(provenance.moved));
    const content = this.amend && isDocumentKey(key) ? await this.amend(key, offered, predecessor) : offered;
    const { version, size } = content;
    const holdsIt = (head: Head | undefined) => head?.version === version && head.content_type === contentType;
    const storedKey = current?.key ?? key;
    this.offers.push({ key: storedKey, content, isChange: !holdsIt(current), replaces: predecessor });
    this.buffer.addContent(content);
    if (current && holdsIt(current)) return current;
    if (size >= LEAST_BYTES_FOR_DIFFERENCE) await this.keepWhole({ ...content, key });

    const original = this.touched.get(storedKey)?.before;
    const fresh = {
      fold: foldCase(key),
      key: storedKey,
      version,
      revision: this.revision,
      size,
      content_type: contentType,
    };
    const after = original && holdsIt(original) ? original : fresh;
    this.record({ key: storedKey, before: current, after, content, ...provenance });
    return after;
  }

  /** Starts a move, and returns the function that ends it. Where several keys move, all can leave before any arrives. */
  async leave(from: Head, to: string): Promise<(content: Content) => Promise<Head>> {
    const firstKey = this.firstKeys.get(from.key) ?? from.key;
    this.firstKeys.delete(from.key);
    await this.remove(from.key, { moved: to });
    return (content) => {
      this.firstKeys.set(to, firstKey);
      this.departed.set(firstKey, from);
      return this.put(to, content, fixedType(to) ?? from.content_type, { moved: firstKey });
    };
  }

  /** Stores a version whole again, if it is kept as a difference. */
  async keepWhole(content: ContentReference): Promise<void> {
    if (this.buffer.content(content.version)) return;
    const isDifference = (await keptAsDifferences(this.unbuffered, [content.version])).length > 0;
    if (isDifference) this.buffer.addContent(await this.buffer.staging.add(await this.bytes(content)));
  }

  /** False where the key was absent. */
  async remove(key: string, provenance: Provenance = {}): Promise<boolean> {
    const current = await this.head(key);
    if (!current) return false;
    this.departed.set(current.key, current);
    this.record({ key: current.key, before: current, after: undefined, ...provenance });
    return true;
  }

  /** Stores content that no head has, such as the other side of a conflict. */
  keep(content: Content): void {
    this.buffer.addContent(content);
  }

  addRequest(row: KeptRequest): void {
    this.buffer.addRequest(row);
  }

  request(caller: string, id: string): Promise<KeptRequest | undefined> {
    return this.buffer.request(caller, id);
  }

  override get unbuffered(): Sql {
    return this.buffer.direct;
  }

  override get sqlForKinds(): Sql {
    return this.buffer.hasChangedKinds ? this.sql : this.unbuffered;
  }

  /** Like `head`, for a key that the write only refers to, and that a `--shared` write therefore need not have published. */
  peek(key: string): Promise<Head | undefined> {
    return super.head(key);
  }

  /** The bytes of a version, if they have been staged and the database may not have them yet. */
  staged(version: string): Content | undefined {
    return this.buffer.content(version);
  }

  get changes(): Change[] {
    return [...this.touched.values()];
  }

  /** What has been put since this was last called. */
  takeOffers(): Offer[] {
    return this.offers.splice(0);
  }

  /** What has changed since this was last called, for a write that is made of several requests. */
  takeStep(): Diff {
    return diffOf(this.step.splice(0));
  }

  /** Records the revision, if anything changed, and returns what did. */
  async seal(authorship: Authorship): Promise<Diff> {
    const { changes, revision, state } = this;
    if (changes.length > 0) {
      if (this.touched.has(ROSTER_KEY)) await revokeTokensOfAllBut(this, (await this.roster()).members);
      const now = new Date();
      state.revision = revision;
      state.clock = Math.max(state.clock, now.getTime());
      const row = { ...authorship, message: authorship.message ?? null, revision, timestamp: now.toISOString() };
      this.buffer.addRows('revisions', [{ ...row, clock: state.clock, format: FORMAT_VERSION }]);
      this.buffer.addRows(
        'history',
        changes.map((change) => historyRow(change, revision)),
      );
      this.buffer.addRows('sync_outbox', state.shared ? changes.map(({ key }) => ({ key, since: revision })) : []);
      if (changes.some(isAudited)) await auditChanges(this, authorship);
    }
    return diffOf(changes);
  }

  override async sizeOf(version: string): Promise<number | undefined> {
    return this.buffer.content(version)?.size ?? super.sizeOf(version);
  }

  protected override headByFold(fold: string): Promise<Head | undefined> {
    return this.buffer.head(fold);
  }

  protected override locate(content: ContentReference) {
    return super.locate({ ...content, ...this.buffer.content(content.version) });
  }

  private record(change: Change): void {
    const { key, after } = change;
    const earlier = this.touched.get(key);
    const before = earlier ? earlier.before : change.before;
    // Where one write moves a key away and then creates it again, `moved` is the key itself, which means a new document.
    const moved = earlier?.moved && !earlier.after ? key : earlier?.moved;
    this.buffer.setHead(foldCase(key), after);
    this.step.push(change);
    if (key === ROSTER_KEY) this.buffer.memo.clear();
    if (before === after) this.touched.delete(key);
    else this.touched.set(key, earlier ? { ...change, before, moved: change.moved ?? moved } : change);
  }
}

function flushingSql(buffer: WriteBuffer): Sql {
  return {
    all: async (text, parameters) => (await buffer.sql()).all(text, parameters),
    get: async (text, parameters) => (await buffer.sql()).get(text, parameters),
    run: async (text, parameters) => (await buffer.sql()).run(text, parameters),
    upsert: async (table, rows) => (await buffer.sql()).upsert(table, rows),
  };
}
