import { slices } from '../base/collections.js';
import { isDocumentKey, ROSTER_KEY } from '../document/keys.js';
import { defaultType, fixedType } from '../document/media-type.js';
import { warningsAbout } from '../store/document-warnings.js';
import { mergeVersions } from '../store/merging.js';
import { HISTORY_WITH_AUTHORS, sizeOf } from '../store/queries/history.js';
import type { Row } from '../store/schema.js';
import type { Head } from '../store/snapshot.js';
import type { Content } from '../store/write/staging.js';
import type { Authorship, Transaction } from '../store/write/transaction.js';
import { hold, type Incoming, type IncomingFile, keyOfPath } from './incoming.js';
import { advanceBase } from './outbox.js';
import { ABSENT } from './reading.js';
import { canonicalRoster, mergeRosterVersions } from './roster-sync.js';
import type { SyncHost } from './session.js';
import { isUnder, type Link, saveSettings } from './settings.js';

/** Takes in one commit, three-way per key, in the caller's transaction: heads, conflicts and the new base together. */
export async function integrate(
  transaction: Transaction,
  host: SyncHost,
  link: Link,
  incoming: Incoming,
  authorship?: Authorship,
) {
  const integration = new Integration(transaction, host, link, incoming);
  await integration.run();
  const written = transaction.changes.filter(({ after }) => after).map(({ key }) => key);
  await host.seal(transaction, authorship);
  await integration.save();
  for (const warning of await warningsAbout(transaction.sql, written)) host.warn(warning);
  const mode = link.mode === 'pull' || (link.mode === 'clone' && !incoming.madeBySheaf) ? 'pull' : 'shared';
  await saveSettings(transaction.sql, { commit: incoming.commit, mode, rescan: [] });
  return { pulled: transaction.changes.length - integration.merged, merged: integration.merged };
}

class Integration {
  merged = 0;
  private readonly bases = new Map<string, Row<'sync_base'>>();
  private readonly advanced = new Set<string>();
  private readonly conflicts = new Map<string, Row<'conflicts'>>();
  private readonly sides: Row<'conflict_sides'>[] = [];
  private readonly held: Row<'sync_held'>[];

  constructor(
    private readonly transaction: Transaction,
    private readonly host: SyncHost,
    private readonly link: Link,
    private readonly incoming: Incoming,
  ) {
    this.held = [...incoming.held];
  }

  async run(): Promise<void> {
    const { transaction, link, incoming } = this;
    for (const row of await transaction.sql.all<Row<'conflicts'>>('SELECT * FROM conflicts'))
      this.conflicts.set(row.key, row);
    const arrived = new Set(incoming.files.map(({ key }) => key));
    const others = [...new Set([...this.conflicts.keys(), ...incoming.notes.keys()])].filter(
      (key) => !arrived.has(key) && !isUnder(link.exclude, key),
    );
    for (const keys of slices([...arrived, ...others], 2000)) {
      for (const row of await transaction.sql.all<Row<'sync_base'>>('SELECT * FROM sync_base WHERE key IN ?', [keys]))
        this.bases.set(row.key, row);
    }
    const files = [...incoming.files];
    const heldPaths = new Set(this.held.map(({ path }) => path));
    for (const key of others)
      if (!heldPaths.has(this.bases.get(key)?.path ?? key)) files.push(...(await this.unchangedFile(key)));
    await transaction.preload(files.map(({ key }) => key));
    // A file that only changed its Unicode form is removed at one path and added at another: that is no deletion.
    const present = new Set(files.filter(({ content }) => content).map(({ key }) => key));
    // Removals go first, since they may make room for a new key.
    for (const file of files.filter(({ content }) => !content)) {
      const base = this.bases.get(file.key);
      if (base && base.path !== file.path) continue;
      if (!present.has(file.key)) await this.take(file);
      else if (base) base.path = '';
    }
    for (const file of files) if (file.content) await this.take(file);
  }

  async save(): Promise<void> {
    const { sql } = this.transaction;
    const keys = [...this.advanced];
    await advanceBase(
      sql,
      keys.flatMap((key) => this.bases.get(key) ?? []),
      keys.filter((key) => !this.bases.has(key)),
    );
    await sql.run('DELETE FROM conflicts');
    await sql.upsert('conflicts', [...this.conflicts.values()]);
    await sql.upsert('conflict_sides', this.sides);
    await sql.run('DELETE FROM sync_held');
    await sql.upsert('sync_held', this.held);
  }

  /** A key whose file is as it was still needs a look if it is in conflict, or a commit gave it another type. */
  private async unchangedFile(key: string): Promise<IncomingFile[]> {
    const [base, notes = []] = [this.bases.get(key), this.incoming.notes.get(key)];
    const inConflict = this.conflicts.has(key);
    if (keyOfPath(key) !== key) return [];
    if (!base)
      return inConflict || notes.length > 0
        ? [{ key, path: key, mode: ABSENT, oid: '', content: undefined, notes }]
        : [];
    const size = await sizeOf(this.transaction.sql, base.version);
    return size === undefined
      ? []
      : [{ key, path: base.path, mode: base.mode, oid: '', content: { version: base.version, size }, notes }];
  }

  private async take(file: IncomingFile): Promise<void> {
    const { transaction, host } = this;
    const { key } = file;
    const base = this.bases.get(key);
    const head = await transaction.head(key);
    const ours = head?.key === key ? head : undefined;
    if (base?.path && base.path !== file.path)
      return this.holdBack(file, `the branch also has it as ${base.path}, in another Unicode form`);
    const theirs =
      key === ROSTER_KEY && file.content
        ? await canonicalRoster(transaction, host.staging, file.content)
        : file.content;
    if (typeof theirs === 'string') return this.holdBack(file, theirs);
    const theirType =
      fixedType(key) ?? file.notes.find((note) => note.type)?.type ?? base?.content_type ?? (await defaultType(key));
    const common = await this.commonVersion(file, base, ours);
    if (theirs && !ours && common === undefined) {
      const obstacle = head
        ? { key: head.key, reason: 'they differ only by letter case' }
        : await transaction.obstacle(key);
      if (obstacle) return this.holdBack(file, `it cannot be stored beside ${obstacle.key}: ${obstacle.reason}`);
    }
    const type = ours && base && ours.content_type !== base.content_type ? ours.content_type : theirType;
    if (await this.settle(file, { common, ours, theirs }, type)) this.conflicts.delete(key);
    else await this.recordConflict(key, common, theirs, theirType);
    // Also where ours wins or differs: the next merge starts from this version.
    if (theirs) transaction.keep(theirs);
    if (theirs)
      this.bases.set(key, { key, path: file.path, mode: file.mode, version: theirs.version, content_type: theirType });
    else this.bases.delete(key);
    this.advanced.add(key);
  }

  /** False where the two sides cannot both be honoured. */
  private async settle(
    { key, notes: [note] }: IncomingFile,
    { common, ours, theirs }: { common: string | undefined; ours: Head | undefined; theirs: Content | undefined },
    type: string,
  ): Promise<boolean> {
    const { transaction, host } = this;
    const provenance = {
      author: note?.actor,
      moved: note?.moved && keyOfPath(note.moved) === note.moved ? note.moved : undefined,
    };
    if (ours?.version === theirs?.version || theirs?.version === common) {
      if (ours) await transaction.put(key, ours, type, provenance);
      return true;
    }
    const base = common === undefined ? undefined : { version: common, key };
    let result = theirs;
    if (key === ROSTER_KEY) {
      const merged = await mergeRosterVersions(transaction, host.staging, { base, ours, theirs });
      if (!merged) return false;
      for (const name of merged.overruled) {
        host.warn({
          code: 'ROSTER_MERGED',
          message: `both sides changed the member ${name}: a removal won, or else the lower role`,
        });
      }
      result = merged.content;
    } else if (ours?.version !== common) {
      const merged =
        base &&
        ours &&
        theirs &&
        isDocumentKey(key) &&
        (await mergeVersions(transaction, host.staging, base, ours, theirs));
      if (!merged || 'conflicts' in merged) return false;
      result = merged.content;
    }
    if (!result) return transaction.remove(key, provenance);
    if (ours?.version !== common && result.version !== ours?.version) this.merged++;
    await transaction.put(key, result, type, provenance);
    return true;
  }

  /**
   * The last version that both sides had. That is newer than the base where the branch already has one of this
   * store's writes, as after a backup with unpublished changes is restored.
   */
  private async commonVersion(
    { key, notes }: IncomingFile,
    base: Row<'sync_base'> | undefined,
    ours: Head | undefined,
  ): Promise<string | undefined> {
    const conflict = this.conflicts.get(key);
    if (conflict) return conflict.base ?? undefined;
    const traces = notes.flatMap(({ trace }) => trace ?? []);
    if (ours?.version === base?.version || traces.length === 0) return base?.version;
    const published = await this.transaction.unbuffered.get<{ version: string | null }>(
      `SELECT h.version FROM ${HISTORY_WITH_AUTHORS} WHERE h.key = ? AND r.trace_id IN ? ORDER BY h.revision DESC LIMIT 1`,
      [key, traces],
    );
    if (!published) return base?.version;
    const version = published.version ?? undefined;
    // What a join finds missing may have been taken off the branch on purpose, so it is not published unasked.
    return this.link.commit === null && version !== ours?.version ? undefined : version;
  }

  private async recordConflict(key: string, common: string | undefined, theirs: Content | undefined, type: string) {
    const { unbuffered, state } = this.transaction;
    if (!this.conflicts.has(key))
      this.conflicts.set(key, { key, base: common ?? null, first_theirs: theirs?.version ?? null });
    // `gc` may have dropped the base of a key that was deleted here.
    const stored = common !== undefined && (await sizeOf(unbuffered, common)) !== undefined;
    for (const version of [stored ? common : undefined, theirs?.version]) {
      if (version !== undefined) this.sides.push({ key, version, content_type: type, revision: state.revision });
    }
  }

  private holdBack(file: IncomingFile, reason: string): void {
    // A file that did not arrive with this commit has nothing to fetch again.
    if (file.oid !== '') this.held.push(hold(file, reason));
  }
}
