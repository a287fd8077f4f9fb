import { endsPhrase } from '../../document/search/matching.js';
import type { Phrase, Term } from '../../document/search/query.js';
import type { Fragment, SearchQuery, Sql, TermSearch } from '../backend.js';
import { allOf, bound, compose, countOf, fragment, rowsOf, startsWith } from '../queries/fragments.js';

/** A term that stands for more words than these is not scored, and not used to narrow a search. */
const MANY_WORDS = 64;
const TITLE_WEIGHT = 3;

/** The indexed words that can end a phrase. */
async function lastWordsOf(sql: Sql, phrase: Phrase): Promise<string[]> {
  const { last, fit, forms } = phrase;
  if (fit === 'start') return [last];
  if (fit === 'whole' && !forms?.startWithCore) return forms?.all() ?? [last];
  const near = allOf(forms ? startsWith('term', forms.core) : [fragment('instr(term, ?)', last)]);
  const rows = await rowsOf<{ term: string }>(sql, compose`SELECT term FROM search_words WHERE ${near}`);
  return rows.map(({ term }) => term).filter((word) => endsPhrase(phrase, word));
}

/** The ways in which a term can match, as FTS5 queries. Words hold only letters and digits, so quotes are all that they need. */
async function alternativesOf(sql: Sql, { phrases, withParts }: Term): Promise<string[]> {
  const alternatives = [];
  for (const phrase of phrases) {
    for (const word of await lastWordsOf(sql, phrase))
      alternatives.push(
        `${withParts ? '' : '-parts:'}"${[...phrase.lead, word].join(' ')}"${phrase.fit === 'start' ? '*' : ''}`,
      );
  }
  return alternatives;
}

/** FTS5 adds each phrase's own rarity to its score. Dividing by that lets the forms of a word count alike. */
function rarityInFts5(holders: number, documents: number): number {
  return Math.max(1e-6, Math.log((documents - holders + 0.5) / (holders + 0.5)));
}

/** One way in which a term can match. Its score is `scaled` times that of FTS5, or else `fixed`. */
type Probe = [match: string, term: number, scaled: number, fixed: number];

class SqliteTermSearch implements TermSearch {
  constructor(
    private readonly sql: Sql,
    /** For each term. */
    private readonly alternatives: readonly string[][],
  ) {}

  counts(filters: readonly Fragment[]): Promise<number[]> {
    const within =
      filters.length === 0 ? fragment('') : compose`CROSS JOIN search_ids ON number = hit WHERE ${allOf(filters)}`;
    return Promise.all(
      this.alternatives.map((own) => {
        const { text, parameters } = compose`(${hitsOfAny(own)}) ${within}`;
        return countOf(this.sql, text, parameters);
      }),
    );
  }

  async find({ needs, weights, filters, isolated, limit }: SearchQuery) {
    const needsAll = needs === 'all';
    if (needsAll && this.alternatives.some((own) => own.length === 0)) return { ids: [], count: 0 };
    const narrow = needsAll ? this.alternatives.filter((own) => own.length <= MANY_WORDS) : [];
    const everyNarrow = narrow.map((own) => `(${own.join(' OR ')})`).join(' AND ');
    const among = (match: string) => fragment('IN (SELECT rowid FROM search WHERE search MATCH ?)', match);
    const candidates = allOf([
      ...(narrow.length > 0 && this.alternatives.length > 1 ? [compose`+search.rowid ${among(everyNarrow)}`] : []),
      ...(filters.length > 0
        ? [compose`+search.rowid IN (SELECT number FROM search_ids WHERE ${allOf(filters)})`]
        : []),
    ]);
    const inTitle = narrow.length > 0 ? compose`hit ${among(`title:(${everyNarrow})`)}` : fragment('0');
    const hasWide = needsAll && narrow.length < this.alternatives.length;
    const rows = await rowsOf<{ id: string; count: number }>(
      this.sql,
      compose`
        WITH probes AS MATERIALIZED (
          SELECT value ->> 0 AS expression, value ->> 1 AS term, value ->> 2 AS scaled, value ->> 3 AS fixed
          FROM json_each(${bound(JSON.stringify(await this.probes(weights, isolated)))})
        ), hits AS MATERIALIZED (
          SELECT search.rowid AS hit, term, CASE scaled WHEN 0 THEN fixed ELSE -scaled * bm25(search, ${String(TITLE_WEIGHT)}) END AS score
          FROM probes CROSS JOIN search WHERE search MATCH expression AND ${candidates}
        ), found AS MATERIALIZED (
          SELECT hit, sum(score) AS score FROM hits GROUP BY hit
          ${hasWide ? fragment('HAVING count(DISTINCT term) = ?', this.alternatives.length) : ''}
        )
        SELECT id, (SELECT count(*) FROM found) AS count FROM (
          SELECT hit, score, ${inTitle} AS in_title FROM found ORDER BY in_title DESC, score DESC, hit LIMIT ${bound(limit)}
        ) CROSS JOIN search_ids ON number = hit ORDER BY in_title DESC, score DESC, hit`,
    );
    return { ids: rows.map(({ id }) => id), count: rows[0]?.count ?? 0 };
  }

  private async probes(weights: readonly number[], isolated: boolean): Promise<Probe[]> {
    const probes: Probe[] = [];
    const isAlone = this.alternatives.flat().length === 1;
    const documents = isolated || isAlone ? 0 : await countOf(this.sql, 'search_ids');
    for (const [term, own] of this.alternatives.entries()) {
      const weight = weights[term] ?? 0;
      for (const match of weight > 0 ? own : []) {
        if (isolated || own.length > MANY_WORDS) probes.push([match, term, 0, weight]);
        else {
          const rarity = isAlone
            ? 1
            : rarityInFts5(await countOf(this.sql, 'search WHERE search MATCH ?', [match]), documents);
          probes.push([match, term, weight / rarity, 0]);
        }
      }
    }
    return probes;
  }
}

/** FTS5 takes time for every branch of an OR at every row, so very many are asked one by one. */
function hitsOfAny(alternatives: readonly string[]): Fragment {
  if (alternatives.length > 0 && alternatives.length <= MANY_WORDS)
    return fragment('SELECT rowid AS hit FROM search WHERE search MATCH ?', alternatives.join(' OR '));
  return fragment(
    'SELECT DISTINCT search.rowid AS hit FROM json_each(?) CROSS JOIN search WHERE search MATCH value',
    alternatives,
  );
}

export async function lookUpInSqlite(sql: Sql, terms: readonly Term[]): Promise<TermSearch> {
  return new SqliteTermSearch(sql, await Promise.all(terms.map((term) => alternativesOf(sql, term))));
}
