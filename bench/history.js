import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { openBundle } from '../dist/index.js';
import { corpus, emptyBundle, proseOf } from './corpus.js';
import { DISCARD_OUTPUT, inTurn, timeCall, timeEmptyNode, timeSheaf, timeShell, weighSheaf } from './measure.js';
import { atMost, header, memory, row, times } from './report.js';

const APPENDS = 2000;
const MEGABYTE = 1_000_000;

async function growingLog() {
  const dir = emptyBundle();
  const bundle = await openBundle(dir);
  await bundle.call('doc.write', { id: 'log', type: 'Log', body: proseOf(MEGABYTE) });
  for (let entry = 0; entry < APPENDS; entry++)
    await bundle.call('doc.update', { id: 'log', append: `- Entry ${entry}: the pump ran for an hour.` });
  const { size_bytes: size } = await bundle.call('pull', { doc_key: 'log.md' });

  const read = (at) => timeCall(async () => (await bundle.call('pull', { doc_key: 'log.md', at })).bytes());
  const revisions = Array.from({ length: 40 }, (_, step) => String(1 + step * 51));
  const [head, ...old] = await inTurn(9, ...[undefined, ...revisions].map((at) => () => read(at)));
  await bundle.close();

  timeShell(dir, 'find .sheaf -type f -exec cat {} + > all');
  const stored = statSync(join(dir, 'all')).size;
  const megabytes = (bytes) => `${(bytes / MEGABYTE).toFixed(1)} MB`;
  row(
    'The store after 2,000 appends to a 1 MB log',
    megabytes(stored),
    `the log: ${megabytes(size)}`,
    stored / size,
    atMost(10),
  );
  const slowest = Math.max(...old);
  times('The slowest of 40 old versions, through the library', slowest, 'the head', head, atMost(3));
  const pull = (...flags) => timeSheaf(dir, ['pull', '--doc-key', 'log.md', '--out', '-', ...flags], DISCARD_OUTPUT);
  const [oldByCli, headByCli] = await inTurn(
    21,
    () => pull('--at', revisions[old.indexOf(slowest)]),
    () => pull(),
  );
  times('The same through the CLI', oldByCli, 'the head', headByCli, atMost(3));
}

async function merging() {
  const dir = emptyBundle();
  const bundle = await openBundle(dir);
  const base = `---\ntype: Note\n---\n${proseOf(MEGABYTE)}`;
  const edited = (at, word) => `${base.slice(0, at)}${word}${base.slice(at)}`;
  const { version } = await bundle.call('promote', { doc_key: 'a.md', content: base });
  const merge = async (round) => {
    await bundle.call('promote', { doc_key: 'a.md', content: edited(200_000, `theirs${round}`), force: true });
    writeFileSync(join(dir, 'ours'), edited(800_000, `ours${round}`));
    return timeSheaf(dir, ['promote', 'ours', '--doc-key', 'a.md', '--expected-version', version, '--merge']);
  };
  const overwrite = (round) => {
    writeFileSync(join(dir, 'ours'), edited(500_000, `plain${round}`));
    return timeSheaf(dir, ['promote', 'ours', '--doc-key', 'a.md', '--force']);
  };
  const [merged, written, empty] = await inTurn(11, merge, overwrite, timeEmptyNode);
  await bundle.close();
  times('`promote --merge` of two edits of a 1 MB document', merged, 'empty Node', empty, atMost(3));
  times('The same write with no merge', written, 'empty Node', empty);
  times('What the merge adds', merged - written, 'empty Node', empty);
}

/** Takes away what format 2 added to the stored tables. The migration makes the derived tables afresh anyway. */
function downgrade(dir) {
  const database = new Database(join(dir, '.sheaf/store/sheaf.db'));
  database.exec(`DROP TABLE differences; DROP INDEX requests_1; DROP INDEX heads_3;
    ALTER TABLE state DROP format; ALTER TABLE state DROP index_version; ALTER TABLE revisions DROP format;
    ALTER TABLE conflicts DROP moved_from; PRAGMA user_version = 1`);
  database.close();
}

function migration() {
  const dir = emptyBundle();
  const imported = timeSheaf(dir, ['import', corpus(100_000)]);
  downgrade(dir);
  const { ms, mebibytes } = weighSheaf(dir, ['list', '--limit', 1]);
  times('Migrating 100,000 documents', ms, '`import`', imported, atMost(1));
  memory('Migrating them', mebibytes, 400);
}

export default async function history() {
  header();
  await growingLog();
  await merging();
  migration();
}
