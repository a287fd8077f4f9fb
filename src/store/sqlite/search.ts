import { wordsOf } from '../../document/search/words.js';
import type { SearchIndex } from '../backend.js';
import { countOf } from '../queries/fragments.js';
import { SqliteSearcher } from './searcher.js';

// The text arrives folded and cut into words, so the simplest tokenizer will do. The index keeps no copy of it.
// The settings halve the cost of merging: more is gathered in memory, and segments are rewritten less eagerly.
const RECREATE = [
  'DROP TABLE IF EXISTS search_ids',
  'DROP TABLE IF EXISTS search_words',
  'DROP TABLE IF EXISTS search',
  'CREATE TABLE search_ids (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)',
  "CREATE VIRTUAL TABLE search USING fts5(title, body, parts, tokenize = 'ascii', content = '', contentless_delete = 1)",
  'CREATE VIRTUAL TABLE search_words USING fts5vocab(search, row)',
  "INSERT INTO search (search, rank) VALUES ('hashsize', 8388608), ('automerge', 8), ('deletemerge', 50), ('pgsz', 8140)",
];

export const sqliteSearch: SearchIndex = {
  async recreate(sql) {
    for (const statement of RECREATE) await sql.run(statement);
  },

  async remove(sql, ids) {
    const rows = await sql.all<{ number: number }>('DELETE FROM search_ids WHERE id IN ? RETURNING number', [ids]);
    // Going back to an earlier row would make the index write out what it has gathered.
    rows.sort((a, b) => a.number - b.number);
    for (const { number } of rows) await sql.run('DELETE FROM search WHERE rowid = CAST(? AS INTEGER)', [number]);
  },

  async add(sql, entries) {
    for (const { id, title, body, values, parts } of entries) {
      await sql.run('INSERT INTO search_ids (id) VALUES (?)', [id]);
      await sql.run('INSERT INTO search (rowid, title, body, parts) VALUES (last_insert_rowid(), ?, ? || ?, ?)', [
        title,
        body,
        values,
        parts,
      ]);
    }
  },

  async clear(sql) {
    await sql.run("INSERT INTO search (search) VALUES ('delete-all')");
    await sql.run('DELETE FROM search_ids');
  },

  searcher: (sql) => new SqliteSearcher(sql),

  /** The index cannot give its text back, so this looks for the title and both ends of the body. */
  async holds(sql, { id, title, body, values }) {
    const words = wordsOf(body + values);
    const samples = [wordsOf(title), words.slice(0, 2), words.slice(-2)].filter((sample) => sample.length > 0);
    const row = 'search WHERE rowid = (SELECT number FROM search_ids WHERE id = ?)';
    if (samples.length === 0) return (await countOf(sql, row, [id])) === 1;
    const expression = samples.map((sample) => `"${sample.join(' ')}"`).join(' AND ');
    return (await countOf(sql, `${row} AND search MATCH ?`, [id, expression])) === 1;
  },

  size: (sql) => countOf(sql, 'search'),
};
