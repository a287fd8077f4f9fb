import { type Term, wordsOf } from '../../document/search/words.js';
import { inPieces } from '../../document/text.js';
import type { Fragment, SearchEntry, SearchIndex, Sql } from '../backend.js';
import { allOf, countOf, fragment } from '../queries/fragments.js';

// A tsvector loses word positions in long texts, so it only finds candidates; phrases are matched on the words themselves.
// Most rows need no lexemes of their own, and without them they are short enough to be scanned uncompressed.
const WORDS = "array_to_tsvector(array_remove(string_to_array(coalesce(lexemes, title || body), ' '), ''))";
const RECREATE = [
  'DROP TABLE IF EXISTS search',
  `CREATE TABLE search (id text COLLATE "C" PRIMARY KEY, title text NOT NULL, body text NOT NULL, lexemes text)
     WITH (toast_tuple_target = 8160)`,
  `CREATE INDEX search_1 ON search USING gin (${WORDS})`,
  // The planner would keep samples of the words in a catalog that `purge` cannot reach.
  'ALTER INDEX search_1 ALTER COLUMN 1 SET STATISTICS 0',
];

/** Scoring takes most of a query's time, so where there are more matches than this, those in titles are tried first. */
const MATCHES_WORTH_SCORING = 1000;
const MAX_LEXEME_LENGTH = 100;
const OVERLONG_WORD = new RegExp(` [^ ]{${MAX_LEXEME_LENGTH + 1}}`);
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

function rowOf({
  id,
  title,
  body,
  values,
}: SearchEntry): [id: string, title: string, body: string, lexemes: string | null] {
  const spacedTitle = spacedWords(title);
  const spacedBody = spacedWords(body) + spacedWords(values).slice(1);
  return [id, spacedTitle, spacedBody, lexemesOf(spacedTitle + spacedBody)];
}

function needle({ words, prefix }: Term): string {
  return prefix ? spaced(words).trimEnd() : spaced(words);
}

/** A page of matches. Those in titles are all scored, and of the others only so many. */
function bestOf(
  sql: Sql,
  matches: Fragment,
  needles: string[],
  page: { limit: number; offset: number },
  scored: number,
) {
  const inTitle = needles.map(() => 'strpos(title, ?) > 0').join(' AND ');
  const matched = needles.map(() => "octet_length(body) - octet_length(replace(body, ?, ' '))").join(' + ');
  return sql.all<{ id: string; in_title: boolean; count: number }>(
    `SELECT id, in_title, count(*) OVER () AS count FROM (
       SELECT id, in_title, CASE WHEN in_title OR row_number() OVER () <= ? THEN (${matched}) / sqrt(octet_length(body)) END AS score
       FROM (SELECT id, body, ${inTitle} AS in_title FROM ${matches.text}) AS found OFFSET 0
     ) AS scored ORDER BY in_title DESC, score DESC, id LIMIT ? OFFSET ?`,
    [scored, ...needles, ...needles, ...matches.parameters, page.limit, page.offset],
  );
}

export const postgresSearch: SearchIndex = {
  async recreate(sql) {
    for (const statement of RECREATE) await sql.run(statement);
  },

  remove: (sql, ids) => sql.run('DELETE FROM search WHERE id IN ?', [ids]),

  add(sql, entries) {
    const rows = entries.map(rowOf);
    return sql.run(
      'INSERT INTO search SELECT * FROM unnest(?::text[], ?::text[], ?::text[], ?::text[])',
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
      ...needles.map((text) => fragment('strpos(title, ?) > 0 OR strpos(body, ?) > 0', text, text)),
      ...filters,
    ]);
    // `OFFSET 0` holds the planner to the index of words, which are slow to work out row by row.
    const matches = fragment(
      `(SELECT id, title, body FROM search WHERE ${WORDS} @@ ?::tsquery OFFSET 0) AS search WHERE ${where.text}`,
      `(${lexemes.join(' & ')}) | '${ANY_WORD}'`,
      ...where.parameters,
    );
    const page = { limit, offset };
    let rows = await bestOf(sql, matches, needles, page, MATCHES_WORTH_SCORING);
    const count = rows[0]?.count ?? (offset === 0 ? 0 : await countOf(sql, matches.text, matches.parameters));
    if (count > MATCHES_WORTH_SCORING && rows.some(({ in_title }) => !in_title))
      rows = await bestOf(sql, matches, needles, page, count);
    return { ids: rows.map(({ id }) => id), count };
  },

  async holds(sql, entry) {
    const row = 'search WHERE id = ? AND title = ? AND body = ? AND lexemes IS NOT DISTINCT FROM ?';
    return (await countOf(sql, row, rowOf(entry))) === 1;
  },

  size: (sql) => countOf(sql, 'search'),
};
