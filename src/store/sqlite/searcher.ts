import { memoised } from '../../base/collections.js';
import { endsPhrase } from '../../document/search/matching.js';
import { type Phrase, type Term, termKey } from '../../document/search/query.js';
import type { Fragment, Searcher, SearchQuery, Sql } from '../backend.js';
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

export class SqliteSearcher implements Searcher {
  private readonly alternatives = memoised(termKey, (term: Term) => alternativesOf(this.sql, term));
  private readonly holders = memoised(String, (match: string) =>
    countOf(this.sql, 'search WHERE search MATCH ?', [match]),
  );

  constructor(private readonly sql: Sql) {}

  async count(term: Term, filters: readonly Fragment[]): Promise<number> {
    const own = await this.alternatives(term);
    if (own.length === 0) return 0;
    if (filters.length === 0 && own.length <= MANY_WORDS) return this.holders(own.join(' OR '));
    const { text, parameters } =
      compose`(${hitsOfAny(own)}) CROSS JOIN search_ids ON number = hit WHERE ${allOf(filters)}`;
    return countOf(this.sql, text, parameters);
  }

  async find(query: SearchQuery) {
    const { terms, needs, filters, limit } = query;
    const needed = needs === 'all' ? await Promise.all(terms.map(this.alternatives)) : [];
    if (needed.some((own) => own.length === 0)) return { ids: [], count: 0 };
    const narrow = needed.filter((own) => own.length <= MANY_WORDS);
    const everyNarrow = narrow.map((own) => `(${own.join(' OR ')})`).join(' AND ');
    // No document has every word of most questions.
    if (narrow.length > 2 && (await this.holders(everyNarrow)) === 0) return { ids: [], count: 0 };

    const among = (match: string) => fragment('IN (SELECT rowid FROM search WHERE search MATCH ?)', match);
    const candidates = allOf([
      ...(narrow.length > 0 && needed.length > 1 ? [compose`+search.rowid ${among(everyNarrow)}`] : []),
      ...(filters.length > 0
        ? [compose`+search.rowid IN (SELECT number FROM search_ids WHERE ${allOf(filters)})`]
        : []),
    ]);
    const inTitle = narrow.length > 0 ? compose`hit ${among(`title:(${everyNarrow})`)}` : fragment('0');
    const hasEach = narrow.length < needed.length ? fragment('HAVING count(DISTINCT term) = ?', needed.length) : '';
    const probes = await this.probes(query);
    const found =
      probes.length === 1
        ? 'SELECT hit, score FROM hits'
        : compose`SELECT hit, sum(score) AS score FROM hits GROUP BY hit ${hasEach}`;
    const rows = await rowsOf<{ id: string; count: number }>(
      this.sql,
      compose`
        WITH probes AS MATERIALIZED (
          SELECT value ->> 0 AS expression, value ->> 1 AS term, value ->> 2 AS scaled, value ->> 3 AS fixed
          FROM json_each(${bound(JSON.stringify(probes))})
        ), hits AS MATERIALIZED (
          SELECT search.rowid AS hit, term, CASE scaled WHEN 0 THEN fixed ELSE -scaled * bm25(search, ${String(TITLE_WEIGHT)}) END AS score
          FROM probes CROSS JOIN search WHERE search MATCH expression AND ${candidates}
        ), found AS (${found})
        SELECT id, (SELECT count(*) FROM found) AS count FROM (
          SELECT hit, score, ${inTitle} AS in_title FROM found ORDER BY in_title DESC, score DESC, hit LIMIT ${bound(limit)}
        ) CROSS JOIN search_ids ON number = hit ORDER BY in_title DESC, score DESC, hit`,
    );
    return { ids: rows.map(({ id }) => id), count: rows[0]?.count ?? 0 };
  }

  private async probes({ terms, isolated }: SearchQuery): Promise<Probe[]> {
    const alternatives = await Promise.all(terms.map(this.alternatives));
    const isAlone = alternatives.flat().length === 1;
    const documents = isolated || isAlone ? 0 : await countOf(this.sql, 'search_ids');
    const probes: Probe[] = [];
    for (const [at, { weight }] of terms.entries()) {
      const own = alternatives[at] ?? [];
      for (const match of own) {
        if (isolated || own.length > MANY_WORDS) probes.push([match, at, 0, weight]);
        else
          probes.push([match, at, isAlone ? weight : weight / rarityInFts5(await this.holders(match), documents), 0]);
      }
    }
    return probes;
  }
}

/** FTS5 takes time for every branch of an OR at every row, so very many are asked one by one. */
function hitsOfAny(alternatives: readonly string[]): Fragment {
  if (alternatives.length <= MANY_WORDS)
    return fragment('SELECT rowid AS hit FROM search WHERE search MATCH ?', alternatives.join(' OR '));
  return fragment(
    'SELECT DISTINCT search.rowid AS hit FROM json_each(?) CROSS JOIN search WHERE search MATCH value',
    alternatives,
  );
}
