import { slices } from '../../base/collections.js';
import { allDone } from '../../base/waiting.js';
import { claimableFrom } from '../../document/claims.js';
import { MEMBER } from '../../document/kinds/kind.js';
import { needsText, ownViolations, placeInOrder, refsOf, stateOf } from '../../document/kinds/standing.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Sql } from '../backend.js';
import { fieldsOfRow } from '../queries/documents.js';
import { type Kinds, loadKinds } from '../queries/kinds.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { unlessDamaged } from '../write/shrinking.js';
import type { Content } from '../write/staging.js';
import { FIRST_BODY_LINK, FIRST_REF_LINK, storable } from './values.js';

const IDS_AT_ONCE = 2000;

type Indexed = Pick<Row<'documents'>, 'id' | 'key' | 'type' | 'problem' | 'frontmatter'>;

/** The bytes of a document's head. */
type Loader = (key: string) => Promise<Buffer>;

const COUNT_WAITS = `UPDATE governed SET waiting = (
  SELECT count(*) FROM refs AS r WHERE r.source = governed.id AND r.blocks = 1
  AND NOT EXISTS (SELECT 1 FROM governed AS blocker WHERE blocker.id = r.target AND blocker.state = 'done'))`;

/** The indexes that depend on kinds as well as on documents: who is invalid, who is ready, and the refs between them. */
export class GovernedIndex {
  /** The documents whose waits, or whose dependents' waits, have to be counted again. */
  private readonly touched: string[] = [];

  constructor(
    private readonly sql: Sql,
    private readonly kinds: Kinds,
    private readonly load: Loader,
  ) {}

  async remove(ids: readonly string[]): Promise<void> {
    for (const some of slices(ids, IDS_AT_ONCE)) {
      const had = (await this.sql.all<{ id: string }>('DELETE FROM governed WHERE id IN ? RETURNING id', [some])).map(
        ({ id }) => id,
      );
      if (had.length === 0) continue;
      this.touched.push(...had);
      const refs = await this.sql.all<{ source: string }>('DELETE FROM refs WHERE source IN ? RETURNING source', [had]);
      if (refs.length > 0)
        await this.sql.run('DELETE FROM links WHERE source IN ? AND ordinal >= ? AND ordinal < ?', [
          had,
          FIRST_REF_LINK,
          FIRST_BODY_LINK,
        ]);
    }
  }

  /** These documents must have no rows yet. */
  async add(documents: readonly Indexed[]): Promise<void> {
    const rows = { governed: [] as Row<'governed'>[], refs: [] as Row<'refs'>[], links: [] as Row<'links'>[] };
    for (const { id, key, type, problem, frontmatter } of documents) {
      const kind = this.kinds.of(type)?.kind;
      if (!kind) continue;
      const fields = fieldsOfRow({ frontmatter });
      const text = needsText(kind, fields) ? (await this.load(key)).toString() : '';
      const violations = ownViolations(kind, fields, text).map(({ message }) => message);
      rows.governed.push({
        id,
        type: kind.governs,
        problem: violations.length > 0 ? storable(violations.slice(0, 5).join('. ')) : null,
        state: stateOf(kind, fields),
        place: placeInOrder(kind, id, fields),
        free_at: problem === null ? claimableFrom(fields) : Number.MAX_SAFE_INTEGER,
        waiting: 0,
      });
      const refs = [...new Map(refsOf(kind, fields).map((ref) => [`${ref.field}\n${ref.target}`, ref])).values()];
      for (const [at, { field, target, wanted, blocks }] of refs.entries()) {
        rows.refs.push({ source: id, field, target: storable(target), wanted, blocks: Number(blocks) });
        if (wanted !== MEMBER)
          rows.links.push({
            source: id,
            ordinal: FIRST_REF_LINK + at,
            target,
            form: 'document',
            path: null,
            text: '',
            field,
          });
      }
      this.touched.push(id);
    }
    await allDone([
      this.sql.upsert('governed', rows.governed),
      this.sql.upsert('refs', rows.refs),
      this.sql.upsert('links', rows.links),
    ]);
  }

  /** Makes the rows of all the documents of a type afresh. */
  async renewType(type: string): Promise<void> {
    const ids = await this.sql.all<{ id: string }>('SELECT id FROM documents WHERE type = ?', [type]);
    for (const some of slices(
      ids.map(({ id }) => id),
      IDS_AT_ONCE,
    )) {
      await this.remove(some);
      await this.add(
        await this.sql.all<Indexed>('SELECT id, key, type, problem, frontmatter FROM documents WHERE id IN ?', [some]),
      );
    }
  }

  /** The last step, once every document has its state. */
  async countWaits(): Promise<void> {
    for (const some of slices([...new Set(this.touched.splice(0))], IDS_AT_ONCE))
      await this.sql.run(
        `${COUNT_WAITS} WHERE id IN (SELECT source FROM refs WHERE source IN ? AND blocks = 1 UNION SELECT source FROM refs WHERE target IN ? AND blocks = 1)`,
        [some, some],
      );
  }
}

/** Reads heads that are stored, or staged. One that is damaged or too large has no text to check. */
export function headLoader(database: Snapshot, staged?: ReadonlyMap<string, Content>): Loader {
  return async (key) => {
    const head = await database.head(key);
    const bytes =
      head && head.size <= MAX_DOCUMENT_BYTES
        ? await database.bytes({ ...head, ...staged?.get(head.version) }).catch(unlessDamaged)
        : undefined;
    return bytes ?? Buffer.alloc(0);
  };
}

/** Brings the rows into line with the kinds that the store has now. They were made for those of `before`. */
export async function followKinds(database: Snapshot, before: Kinds, load: Loader): Promise<void> {
  const kinds = await loadKinds(database.sql);
  const index = new GovernedIndex(database.sql, kinds, load);
  for (const type of new Set([...before.types, ...kinds.types]))
    if (before.of(type)?.version !== kinds.of(type)?.version) await index.renewType(type);
  await index.countWaits();
}
