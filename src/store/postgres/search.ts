import { wordsOf } from '../../document/search/words.js';
import { inPieces } from '../../document/text.js';
import type { SearchEntry, SearchIndex } from '../backend.js';
import { countOf } from '../queries/fragments.js';
import { PostgresSearcher } from './searcher.js';

// A tsvector loses word positions in long texts, so it only finds candidates; phrases are matched on the words themselves.
// Most rows need no lexemes of their own, and without them they are short enough to be scanned uncompressed.
export const WORDS =
  "array_to_tsvector(array_remove(string_to_array(coalesce(lexemes, title || body || parts), ' '), ''))";
const RECREATE = [
  'DROP TABLE IF EXISTS search',
  `CREATE TABLE search (id text COLLATE "C" PRIMARY KEY, title text NOT NULL, body text NOT NULL, parts text NOT NULL, lexemes text)
     WITH (toast_tuple_target = 8160)`,
  `CREATE INDEX search_1 ON search USING gin (${WORDS})`,
  // The planner would keep samples of the words in a catalog that `purge` cannot reach.
  'ALTER INDEX search_1 ALTER COLUMN 1 SET STATISTICS 0',
];

const MAX_LEXEME_LENGTH = 100;
const OVERLONG_WORD = new RegExp(` [^ ]{${MAX_LEXEME_LENGTH + 1}}`);
const MAX_VECTOR_CHARACTERS = 200_000;
/** The one lexeme of a text that has too many words for a tsvector: such a text is a candidate for every query. */
export const ANY_WORD = '*';

export function lexeme(word: string): string {
  return word.length > MAX_LEXEME_LENGTH ? word.slice(0, MAX_LEXEME_LENGTH).toWellFormed() : word;
}

/** Words between single spaces, so that a phrase is a substring. */
function spacedWords(text: string): string {
  const wordsAfterSpaces = (piece: string) => {
    const words = wordsOf(piece);
    return words.length === 0 ? '' : ` ${words.join(' ')}`;
  };
  return `${inPieces(text, wordsAfterSpaces)} `;
}

/** Null where the words of a text can be its lexemes as they are. */
function lexemesOf(text: string): string | null {
  if (text.length <= MAX_VECTOR_CHARACTERS && !OVERLONG_WORD.test(text)) return null;
  const lexemes = new Set<string>();
  let characters = 0;
  for (const [word] of text.matchAll(/[^ ]+/g)) {
    if (lexemes.has(lexeme(word))) continue;
    lexemes.add(lexeme(word));
    characters += lexeme(word).length + 1;
    if (characters > MAX_VECTOR_CHARACTERS) return ANY_WORD;
  }
  return [...lexemes].join(' ');
}

function rowOf(entry: SearchEntry): [id: string, title: string, body: string, parts: string, lexemes: string | null] {
  const title = spacedWords(entry.title);
  const body = spacedWords(entry.body) + spacedWords(entry.values).slice(1);
  const parts = spacedWords(entry.parts);
  return [entry.id, title, body, parts, lexemesOf(title + body + parts)];
}

export const postgresSearch: SearchIndex = {
  async recreate(sql) {
    for (const statement of RECREATE) await sql.run(statement);
  },

  remove: (sql, ids) => sql.run('DELETE FROM search WHERE id IN ?', [ids]),

  add(sql, entries) {
    const rows = entries.map(rowOf);
    return sql.run(
      'INSERT INTO search SELECT * FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[])',
      ([0, 1, 2, 3, 4] as const).map((column) => rows.map((row) => row[column])),
    );
  },

  clear: (sql) => sql.run('DELETE FROM search'),

  searcher: (sql) => new PostgresSearcher(sql),

  async holds(sql, entry) {
    const row = 'search WHERE id = ? AND title = ? AND body = ? AND parts = ? AND lexemes IS NOT DISTINCT FROM ?';
    return (await countOf(sql, row, rowOf(entry))) === 1;
  },

  size: (sql) => countOf(sql, 'search'),
};
