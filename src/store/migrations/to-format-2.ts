import { existsSync } from 'node:fs';
import type { Backend, Sql } from '../backend.js';
import type { Layout } from '../layout.js';

const NEW_DOCUMENTS = "lower(key) LIKE '%.markdown' OR lower(key) LIKE '%.mdx'";

const MILLISECONDS = {
  sqlite: "CAST(round(unixepoch(timestamp, 'subsec') * 1000) AS INTEGER)",
  postgres: 'CAST(extract(epoch FROM CAST(revisions.timestamp AS timestamptz)) * 1000 AS bigint)',
};

/** A step spells out its own statements, so that it stays the same when the schema moves on. */
export async function toFormat2(sql: Sql, { adapter, dialect }: Backend, layout: Layout): Promise<void> {
  const { text, integer, bytes } = dialect.types;
  const statements = [
    `ALTER TABLE state ADD COLUMN format ${integer} NOT NULL DEFAULT 1`,
    `ALTER TABLE state ADD COLUMN index_version ${integer} NOT NULL DEFAULT 0`,
    // A process of format 1 that is still running cannot fill this column, so none of its writes can land.
    `ALTER TABLE revisions ADD COLUMN format ${integer} NOT NULL DEFAULT 1`,
    ...(adapter === 'postgres' ? ['ALTER TABLE revisions ALTER format DROP DEFAULT'] : []),
    `ALTER TABLE conflicts ADD COLUMN moved_from ${text}`,
    `ALTER TABLE conflicts ADD COLUMN actors ${text}`,
    `CREATE TABLE differences (
       version ${text} NOT NULL, base ${text} NOT NULL, generation ${integer} NOT NULL,
       pieces ${text} NOT NULL, literals ${bytes} NOT NULL, PRIMARY KEY (version),
       FOREIGN KEY (version) REFERENCES contents ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
       FOREIGN KEY (base) REFERENCES contents DEFERRABLE INITIALLY DEFERRED)`,
    'CREATE INDEX differences_1 ON differences (base, generation)',
    `CREATE TABLE folder_conflicts (
       folder ${text} NOT NULL, key ${text} NOT NULL, base ${text}, ours ${text}, settled ${integer} NOT NULL,
       PRIMARY KEY (folder, key))${dialect.clustered}`,
    `ALTER TABLE state ADD COLUMN clock ${integer} NOT NULL DEFAULT 0`,
    `ALTER TABLE revisions ADD COLUMN message ${text}`,
    `ALTER TABLE revisions ADD COLUMN clock ${integer} NOT NULL DEFAULT 0`,
    `UPDATE revisions SET clock = so_far.clock FROM (
       SELECT revision, max(${MILLISECONDS[adapter]}) OVER (ORDER BY revision) AS clock FROM revisions
     ) AS so_far WHERE so_far.revision = revisions.revision`,
    'UPDATE state SET clock = (SELECT coalesce(max(clock), 0) FROM revisions)',
    'CREATE INDEX revisions_1 ON revisions (actor, revision)',
    ...['others', 'made_at', 'message'].map((column) => `ALTER TABLE history ADD COLUMN ${column} ${text}`),
    'CREATE INDEX history_2 ON history (author, revision) WHERE author IS NOT NULL',
    'CREATE INDEX history_3 ON history (revision) WHERE others IS NOT NULL',
    "CREATE INDEX history_4 ON history (key, revision) WHERE action = 'deleted' AND moved IS NULL",
    `ALTER TABLE tokens ADD COLUMN name ${text}`,
    `ALTER TABLE tokens ADD COLUMN used_at ${integer}`,
    `ALTER TABLE sync_outbox ADD COLUMN since ${integer} NOT NULL DEFAULT 0`,
    `CREATE TABLE floors (prefix ${text} NOT NULL, revision ${integer} NOT NULL, PRIMARY KEY (prefix))${dialect.clustered}`,
    "INSERT INTO floors SELECT '', floor FROM state WHERE floor > 0",
    `CREATE TABLE audit (
       id ${integer} NOT NULL, timestamp ${text} NOT NULL, revision ${integer} NOT NULL, actor ${text} NOT NULL,
       action ${text} NOT NULL, subject ${text} NOT NULL, member ${text}, detail ${text}, PRIMARY KEY (id))${dialect.clustered}`,
    'CREATE INDEX requests_1 ON requests (created_at)',
    'DROP INDEX heads_2',
    "CREATE INDEX heads_2 ON heads (key) WHERE fold NOT LIKE '%.md' AND fold NOT LIKE '%.markdown' AND fold NOT LIKE '%.mdx'",
    'CREATE INDEX heads_3 ON heads (version) WHERE size >= 8192',
    ...['heads', 'history', 'sync_base', 'conflict_sides'].map(
      (table) => `UPDATE ${table} SET content_type = 'text/markdown' WHERE version IS NOT NULL AND (${NEW_DOCUMENTS})`,
    ),
  ];
  for (const statement of statements) await sql.run(statement);
  if (adapter === 'sqlite' && hasNeverRunGit(layout)) {
    // Only a backup has a last shared commit without having run Git.
    await sql.run(
      "INSERT INTO settings SELECT 'sync.restored', 'true' FROM settings WHERE name = 'sync.commit' AND value <> 'null'",
    );
  }
}

function hasNeverRunGit({ repository }: Layout): boolean {
  return existsSync(`${repository}/HEAD`) && !existsSync(`${repository}/config`);
}
