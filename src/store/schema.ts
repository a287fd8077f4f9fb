/** Raised by each change to what is stored. `migrations/` then needs a step from the format before. */
export const FORMAT_VERSION = 2;
/** Raised by each change to the derived tables, or to how documents are read. They are then made afresh. */
export const INDEX_VERSION = 2;

/** The old versions of a document of this size or more are kept as differences. */
export const LEAST_BYTES_FOR_DIFFERENCE = 8192;

/** Conditions on `heads`. A partial index serves only a query that spells its condition alike. */
export const IS_NO_DOCUMENT = "fold NOT LIKE '%.md' AND fold NOT LIKE '%.markdown' AND fold NOT LIKE '%.mdx'";
export const IS_LARGE = `size >= ${LEAST_BYTES_FOR_DIFFERENCE}`;

/** A condition on `history`, which the old key of a move does not meet. */
export const IS_DELETION = "action = 'deleted' AND moved IS NULL";

/** A condition on `governed`. */
export const IS_UNBLOCKED = "state = 'open' AND waiting = 0";

type ColumnType = 'text' | 'text?' | 'integer' | 'integer?' | 'bytes' | 'bytes?';

interface Table {
  columns: Record<string, ColumnType>;
  key: readonly string[];
  indexes?: readonly { on: string; unique?: true; where?: string }[];
  constraints?: readonly string[];
  /** Rows may be long, so the key gets an index of its own rather than ordering the table. */
  wide?: true;
  /** Adding a row leaves the one that has its key as it is. */
  keepsFirst?: true;
  /** Can be rebuilt from the stored bytes. */
  derived?: true;
}

/** The tables of both backends. `docs/format.md` says what each column means. */
const tables = {
  state: {
    columns: {
      store_id: 'text',
      revision: 'integer',
      floor: 'integer',
      shared: 'integer',
      format: 'integer',
      index_version: 'integer',
      clock: 'integer',
    },
    key: ['store_id'],
  },
  floors: { columns: { prefix: 'text', revision: 'integer' }, key: ['prefix'] },
  settings: { columns: { name: 'text', value: 'text' }, key: ['name'] },
  contents: { columns: { version: 'text', size: 'integer', bytes: 'bytes?' }, key: ['version'], wide: true },
  differences: {
    columns: { version: 'text', base: 'text', generation: 'integer', pieces: 'text', literals: 'bytes' },
    key: ['version'],
    indexes: [{ on: 'base, generation' }],
    constraints: [
      'FOREIGN KEY (version) REFERENCES contents ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED',
      'FOREIGN KEY (base) REFERENCES contents DEFERRABLE INITIALLY DEFERRED',
    ],
    wide: true,
  },
  heads: {
    columns: { fold: 'text', key: 'text', version: 'text', revision: 'integer', size: 'integer', content_type: 'text' },
    key: ['fold'],
    indexes: [
      { on: 'key', unique: true },
      { on: 'key', where: IS_NO_DOCUMENT },
      { on: 'version', where: IS_LARGE },
    ],
  },
  revisions: {
    columns: {
      revision: 'integer',
      actor: 'text',
      label: 'text?',
      timestamp: 'text',
      command: 'text',
      trace_id: 'text',
      format: 'integer',
      message: 'text?',
      clock: 'integer',
    },
    key: ['revision'],
    indexes: [{ on: 'actor, revision' }],
  },
  history: {
    columns: {
      key: 'text',
      revision: 'integer',
      action: 'text',
      version: 'text?',
      content_type: 'text?',
      author: 'text?',
      moved: 'text?',
      others: 'text?',
      made_at: 'text?',
      message: 'text?',
    },
    key: ['key', 'revision'],
    indexes: [
      { on: 'revision, key' },
      { on: 'author, revision', where: 'author IS NOT NULL' },
      { on: 'revision', where: 'others IS NOT NULL' },
      { on: 'key, revision', where: IS_DELETION },
    ],
  },
  audit: {
    columns: {
      id: 'integer',
      timestamp: 'text',
      revision: 'integer',
      actor: 'text',
      action: 'text',
      subject: 'text',
      member: 'text?',
      detail: 'text?',
    },
    key: ['id'],
  },
  requests: {
    columns: { caller: 'text', id: 'text', fingerprint: 'text', outcome: 'text', created_at: 'integer' },
    key: ['caller', 'id'],
    indexes: [{ on: 'created_at' }],
    wide: true,
  },
  tokens: {
    columns: {
      id: 'text',
      hash: 'text',
      member: 'text',
      member_id: 'text',
      role: 'text',
      prefix: 'text',
      created_at: 'integer',
      expires_at: 'integer?',
      revoked: 'integer',
      name: 'text?',
      used_at: 'integer?',
    },
    key: ['id'],
  },
  sync_base: {
    columns: { key: 'text', path: 'text', mode: 'text', version: 'text', content_type: 'text' },
    key: ['key'],
  },
  sync_outbox: { columns: { key: 'text', since: 'integer' }, key: ['key'], keepsFirst: true },
  sync_pending: { columns: { commit_id: 'text', parent: 'text?', payload: 'text' }, key: ['commit_id'], wide: true },
  sync_held: { columns: { path: 'text', reason: 'text', entry: 'text' }, key: ['path'] },
  conflicts: {
    columns: { key: 'text', base: 'text?', first_theirs: 'text?', moved_from: 'text?', actors: 'text?' },
    key: ['key'],
  },
  conflict_sides: {
    columns: { key: 'text', version: 'text', content_type: 'text', revision: 'integer' },
    key: ['key', 'version'],
  },
  folder_conflicts: {
    columns: { folder: 'text', key: 'text', base: 'text?', ours: 'text?', settled: 'integer' },
    key: ['folder', 'key'],
  },
  documents: {
    columns: {
      id: 'text',
      key: 'text',
      name: 'text',
      rank: 'text',
      type: 'text?',
      title: 'text',
      problem: 'text?',
      stale_at: 'integer?',
      prose_tags: 'text',
      frontmatter: 'text',
    },
    key: ['id'],
    indexes: [
      { on: 'name, key' },
      { on: 'id', where: 'type IS NULL' },
      { on: 'id', where: 'problem IS NOT NULL' },
      { on: 'stale_at, id', where: 'stale_at IS NOT NULL' },
    ],
    wide: true,
    derived: true,
  },
  blobs: {
    columns: { key: 'text', name: 'text', words: 'text' },
    key: ['key'],
    indexes: [{ on: 'name' }],
    derived: true,
  },
  fields: {
    columns: { id: 'text', name: 'text', value: 'text', rank: 'text' },
    key: ['id', 'name', 'value'],
    indexes: [{ on: 'name, rank, id, value' }],
    derived: true,
  },
  links: {
    columns: {
      source: 'text',
      ordinal: 'integer',
      target: 'text',
      form: 'text',
      path: 'text?',
      text: 'text',
      field: 'text?',
    },
    key: ['source', 'ordinal'],
    indexes: [{ on: 'target, source' }],
    derived: true,
  },
  governed: {
    columns: {
      id: 'text',
      type: 'text',
      problem: 'text?',
      state: 'text?',
      place: 'text',
      free_at: 'integer',
      waiting: 'integer',
    },
    key: ['id'],
    indexes: [
      { on: 'place, id, type, free_at', where: IS_UNBLOCKED },
      { on: 'type, id', where: 'problem IS NOT NULL' },
    ],
    wide: true,
    derived: true,
  },
  refs: {
    columns: { source: 'text', field: 'text', target: 'text', wanted: 'text', blocks: 'integer' },
    key: ['source', 'field', 'target'],
    indexes: [{ on: 'target' }],
    derived: true,
  },
} as const satisfies Record<string, Table>;

export type TableName = keyof typeof tables;
export const TABLES: Record<TableName, Table> = tables;
export const TABLE_NAMES = Object.keys(tables) as TableName[];
export const DERIVED_TABLES = TABLE_NAMES.filter((name) => TABLES[name].derived);
export const STORED_TABLES = TABLE_NAMES.filter((name) => !TABLES[name].derived);

interface ColumnValues {
  text: string;
  'text?': string | null;
  integer: number;
  'integer?': number | null;
  bytes: Buffer;
  'bytes?': Buffer | null;
}

type Columns<Name extends TableName> = (typeof tables)[Name]['columns'];
export type Row<Name extends TableName> = Name extends TableName
  ? { -readonly [Column in keyof Columns<Name>]: ColumnValues[Columns<Name>[Column] & ColumnType] }
  : never;

export interface Dialect {
  types: Record<'text' | 'integer' | 'bytes', string>;
  /** What follows a table that is stored in the order of its key. */
  clustered: string;
  /** Whether `INTERSECT` reads ordered ranges side by side, and so can stop at the end of a page. */
  mergesRanges: boolean;
}

export function baseType(type: ColumnType): keyof Dialect['types'] {
  return type.replace('?', '') as keyof Dialect['types'];
}

export function statementsToCreate(table: TableName, { types, clustered }: Dialect): string[] {
  const { columns, key, indexes = [], constraints = [], wide } = TABLES[table];
  const definitions = [
    ...Object.entries(columns).map(
      ([name, type]) => `${name} ${types[baseType(type)]}${type.endsWith('?') ? '' : ' NOT NULL'}`,
    ),
    `PRIMARY KEY (${key.join(', ')})`,
    ...constraints,
  ];
  return [
    `CREATE TABLE ${table} (${definitions.join(', ')})${wide ? '' : clustered}`,
    ...indexes.map(
      ({ on, unique, where }, at) =>
        `CREATE ${unique ? 'UNIQUE ' : ''}INDEX ${table}_${at + 1} ON ${table} (${on})${where ? ` WHERE ${where}` : ''}`,
    ),
  ];
}

/** The clause that makes an insert replace the row with the same key, and leave an equal row untouched. */
export function onConflict(table: TableName): string {
  const { columns, key, keepsFirst } = TABLES[table];
  const others = Object.keys(columns).filter((column) => !key.includes(column));
  if (keepsFirst) return 'ON CONFLICT DO NOTHING';
  const assignments = others.map((column) => `${column} = excluded.${column}`).join(', ');
  const differs = others.map((column) => `${table}.${column} IS DISTINCT FROM excluded.${column}`).join(' OR ');
  return `ON CONFLICT (${key.join(', ')}) DO UPDATE SET ${assignments} WHERE ${differs}`;
}
