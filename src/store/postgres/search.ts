import { type Term, wordsOf } from '../../document/search/words.js';
import { inPieces } from '../../document/text.js';
import type { SearchEntry, SearchIndex } from '../backend.js';
import { allOf, countOf, fragment } from '../queries/fragments.js';

// A tsvector loses word positions in long texts, so it only finds candidates; phrases are matched on the words themselves.
const RECREATE = [
  'DROP TABLE IF EXISTS search',
  'CREATE TABLE search (id text COLLATE "C" PRIMARY KEY, title text NOT NULL, body text NOT NULL, lexemes tsvector NOT NULL)',
  'CREATE INDEX search_1 ON search USING gin (lexemes)',
];

const MAX_LEXEME_LENGTH = 100;
const MAX_VECTOR_CHARACTERS = 200_000;
/** The one lexeme of a text that has too many words for a tsvector: such a text is a candidate for every query. */
const ANY_WORD = '*';

/** Words between single spaces, so that a phrase is a substring. */
function spaced(words: readonly string[]): string {
  return ` ${words.join(' ')} `;
}

function lexeme(word: string): string {
  return word.length > MAX_LEXEME_LENGTH ? word.slice(0, MAX_LEXEME_LENGTH).toWellFormed() : word;
}

function rowOf({ id, title, body }: SearchEntry): [id: string, title: string, body: string, lexemes: string] {
  const lexemes = new Set<string>();
  let characters = 0;
  const wordsAfterSpaces = (piece: string) => {
    const words = wordsOf(piece);
    for (const word of words) {
      if (characters > MAX_VECTOR_CHARACTERS || lexemes.has(lexeme(word))) continue;
      lexemes.add(lexeme(word));
      characters += lexeme(word).length + 1;
    }
    return words.length === 0 ? '' : ` ${words.join(' ')}`;
  };
  const spacedTitle = `${inPieces(title, wordsAfterSpaces)} `;
  const spacedBody = `${inPieces(body, wordsAfterSpaces)} `;
  return [id, spacedTitle, spacedBody, characters > MAX_VECTOR_CHARACTERS ? ANY_WORD : [...lexemes].join(' ')];
}

function needle({ words, prefix }: Term): string {
  return prefix ? spaced(words).trimEnd() : spaced(words);
}

export const postgresSearch: SearchIndex = {
  async recreate(sql) {
    for (const statement of RECREATE) await sql.run(statement);
  },

  remove: (sql, ids) => sql.run('DELETE FROM search WHERE id IN ?', [ids]),

  add(sql, entries) {
    const rows = entries.map(rowOf);
    return sql.run(
      `INSERT INTO search SELECT id, title, body, array_to_tsvector(string_to_array(lexemes, ' '))
       FROM unnest(?::text[], ?::text[], ?::text[], ?::text[]) AS given (id, title, body, lexemes)`,
      ([0, 1, 2, 3] as const).map((column) => rows.map((row) => row[column])),
    );
  },

  clear: (sql) => sql.run('DELETE FROM search'),

  async find(sql, { terms, filters, limit, offset }) {
    const needles = terms.map(needle);
    const lexemes = terms.flatMap(({ words, prefix }) =>
      words.map((word, at) => `'${lexeme(word)}'${prefix && at === words.length - 1 ? ':*' : ''}`),
    );
    const where = allOf([
      fragment('lexemes @@ ?::tsquery', `(${lexemes.join(' & ')}) | '${ANY_WORD}'`),
      ...needles.map((text) => fragment('strpos(title, ?) > 0 OR strpos(body, ?) > 0', text, text)),
      ...filters,
    ]);
    const inTitle = needles.map(() => 'strpos(title, ?) > 0').join(' AND ');
    const matched = needles.map(() => "octet_length(body) - octet_length(replace(body, ?, ' '))").join(' + ');
    const rows = await sql.all<{ id: string; count: number }>(
      `SELECT id, count(*) OVER () AS count FROM search WHERE ${where.text}
       ORDER BY (${inTitle}) DESC, (${matched}) / sqrt(octet_length(body)) DESC, id LIMIT ? OFFSET ?`,
      [...where.parameters, ...needles, ...needles, limit, offset],
    );
    const count =
      rows[0]?.count ?? (offset === 0 ? 0 : await countOf(sql, `search WHERE ${where.text}`, where.parameters));
    return { ids: rows.map(({ id }) => id), count };
  },

  async holds(sql, entry) {
    const row =
      "search WHERE id = ? AND title = ? AND body = ? AND lexemes = array_to_tsvector(string_to_array(?, ' '))";
    return (await countOf(sql, row, rowOf(entry))) === 1;
  },

  size: (sql) => countOf(sql, 'search'),
};
