import { type Term, wordsOf } from '../../document/search/words.js';
import type { SearchIndex } from '../backend.js';
import { allOf, countOf } from '../queries/fragments.js';

// The text arrives folded and cut into words, so the simplest tokenizer will do. The index keeps no copy of it.
// The settings halve the cost of merging: more is gathered in memory, and segments are rewritten less eagerly.
const RECREATE = [
  'DROP TABLE IF EXISTS search_ids',
  'DROP TABLE IF EXISTS search',
  'CREATE TABLE search_ids (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)',
  "CREATE VIRTUAL TABLE search USING fts5(title, body, tokenize = 'ascii', content = '', contentless_delete = 1)",
  "INSERT INTO search (search, rank) VALUES ('hashsize', 8388608), ('automerge', 8), ('deletemerge', 50), ('pgsz', 8140)",
];

/** Words hold only letters and digits, so quotes are all that they need. */
function matchExpression(terms: readonly Term[]): string {
  return terms.map(({ words, prefix }) => `"${words.join(' ')}"${prefix ? '*' : ''}`).join(' AND ');
}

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
    for (const { id, title, body, values } of entries) {
      await sql.run('INSERT INTO search_ids (id) VALUES (?)', [id]);
      await sql.run("INSERT INTO search (rowid, title, body) VALUES (last_insert_rowid(), ?, ? || ' ' || ?)", [
        title,
        body,
        values,
      ]);
    }
  },

  async clear(sql) {
    await sql.run("INSERT INTO search (search) VALUES ('delete-all')");
    await sql.run('DELETE FROM search_ids');
  },

  async find(sql, { terms, filters, limit, offset }) {
    const expression = matchExpression(terms);
    const where = allOf(filters);
    const joined = filters.length > 0 ? 'search CROSS JOIN search_ids ON number = search.rowid' : 'search';
    const matches = `${joined} WHERE search MATCH ? AND ${where.text}`;
    const parameters = [expression, ...where.parameters];
    const rows = await sql.all<{ id: string }>(
      `SELECT id FROM (
         SELECT search.rowid AS hit, bm25(search, 8, 1) AS score,
           +search.rowid IN (SELECT rowid FROM search WHERE search MATCH ?) AS in_title
         FROM ${matches} ORDER BY in_title DESC, score, hit LIMIT ? OFFSET ?
       ) CROSS JOIN search_ids ON number = hit ORDER BY in_title DESC, score, hit`,
      [`title: (${expression})`, ...parameters, limit, offset],
    );
    const whole = offset === 0 && rows.length < limit;
    return { ids: rows.map(({ id }) => id), count: whole ? rows.length : await countOf(sql, matches, parameters) };
  },

  /** The index cannot give its text back, so this looks for the title and both ends of the body. */
  async holds(sql, { id, title, body, values }) {
    const words = wordsOf(`${body} ${values}`);
    const samples = [wordsOf(title), words.slice(0, 2), words.slice(-2)].filter((sample) => sample.length > 0);
    const row = 'search WHERE rowid = (SELECT number FROM search_ids WHERE id = ?)';
    if (samples.length === 0) return (await countOf(sql, row, [id])) === 1;
    const expression = matchExpression(samples.map((sample) => ({ words: sample, prefix: false })));
    return (await countOf(sql, `${row} AND search MATCH ?`, [id, expression])) === 1;
  },

  size: (sql) => countOf(sql, 'search'),
};
