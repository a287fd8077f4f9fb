import type { Fields } from '../../document/header/fields.js';
import { type Kind, KIND_TYPE, KINDS_FOLDER, readKind } from '../../document/kinds/kind.js';
import { mayHoldNumerals, withNumbers } from '../../document/kinds/numerals.js';
import type { Violation } from '../../document/kinds/violation.js';
import { labelOf } from '../../document/reading.js';
import type { Sql } from '../backend.js';
import type { Row } from '../schema.js';
import type { Snapshot } from '../snapshot.js';
import { fieldsOfRow } from './documents.js';
import { allOf, compose, fragment, rowsOf, startsWith } from './fragments.js';

/** A document under `kinds/` whose type is `Kind`. It has either its `kind`, or the `faults` for which it governs nothing. */
export interface StoredKind {
  id: string;
  key: string;
  version: string;
  header: Fields;
  kind?: Kind;
  faults: Violation[];
}

/** The kinds of a bundle at one moment. */
export class Kinds {
  private readonly byType = new Map<string, StoredKind & { kind: Kind }>();

  /** Of two kinds for one type, the earlier in the list governs. */
  constructor(readonly all: StoredKind[]) {
    for (const [at, stored] of all.entries()) {
      const { kind } = stored;
      const first = kind && this.byType.get(kind.governs);
      if (kind && !first) this.byType.set(kind.governs, { ...stored, kind });
      if (!first) continue;
      const message = `governs is ${first.kind.governs}, which ${first.id} governs already`;
      all[at] = { ...stored, kind: undefined, faults: [{ field: 'governs', rule: message, message }] };
    }
  }

  get types(): string[] {
    return [...this.byType.keys()];
  }

  of(type: string | null): (StoredKind & { kind: Kind }) | undefined {
    return type === null ? undefined : this.byType.get(type);
  }

  /** The kind of a document with this header. */
  governing(header: Fields): Kind | undefined {
    return this.byType.size === 0 ? undefined : this.of(labelOf(header, 'type'))?.kind;
  }
}

export const NO_KINDS = new Kinds([]);

/** A version names its bytes in every store, so a kind is read once for as long as it stays in use. */
let readings = new Map<string, Pick<StoredKind, 'header' | 'kind' | 'faults'>>();

async function readingOf(
  sql: Sql,
  { version, frontmatter, problem }: { version: string; frontmatter: string; problem: string | null },
) {
  const header = fieldsOfRow({ frontmatter });
  if (problem !== null) return { header, faults: [{ field: '', rule: 'malformed', message: problem }] };
  const stored = mayHoldNumerals(header)
    ? await sql.get<Row<'contents'>>('SELECT bytes FROM contents WHERE version = ?', [version])
    : undefined;
  return { header, faults: [], ...readKind(stored?.bytes ? withNumbers(header, stored.bytes.toString()) : header) };
}

/** The oldest key comes first, so that a second kind which arrives for a type does not displace the first. */
export async function loadKinds(sql: Sql): Promise<Kinds> {
  const rows = await rowsOf<{ id: string; key: string; version: string; frontmatter: string; problem: string | null }>(
    sql,
    compose`SELECT id, d.key, version, frontmatter, problem FROM documents AS d JOIN heads AS h ON h.key = d.key
      WHERE ${allOf([...startsWith('id', KINDS_FOLDER), fragment('type = ?', KIND_TYPE)])}
      ORDER BY coalesce((SELECT min(revision) FROM history WHERE key = d.key), h.revision), id`,
  );
  if (rows.length === 0) return NO_KINDS;
  const current: typeof readings = new Map();
  for (const row of rows) current.set(row.version, readings.get(row.version) ?? (await readingOf(sql, row)));
  readings = current;
  return new Kinds(
    rows.map(({ id, key, version }) => ({ id, key, version, header: {}, faults: [], ...current.get(version) })),
  );
}

export function kindsOf(snapshot: Snapshot): Promise<Kinds> {
  if (snapshot.state.has_kinds === 0) return Promise.resolve(NO_KINDS);
  return snapshot.once(KINDS_MEMO, () => loadKinds(snapshot.sqlForKinds));
}

export const KINDS_MEMO = 'kinds';
