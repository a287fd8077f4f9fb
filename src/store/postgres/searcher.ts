import { memoised } from '../../base/collections.js';
import { coreOf } from '../../document/search/matching.js';
import { type Phrase, type Term, termKey } from '../../document/search/query.js';
import type { WeightedTerm } from '../../document/search/ranking.js';
import type { Fragment, Searcher, SearchQuery, Sql } from '../backend.js';
import { allOf, anyOf, bound, compose, countOf, fragment, joined, rowsOf } from '../queries/fragments.js';
import { ANY_WORD, lexeme, WORDS } from './search.js';

/** Scoring takes most of a query's time, so where there are more matches than this, those in titles are tried first. */
const MATCHES_WORTH_SCORING = 1000;

/** A phrase as a part of words between single spaces, with this for its last word. */
function needleOf({ lead, fit }: Phrase, last: string): string {
  const before = fit === 'end' || fit === 'inside' ? '' : ' ';
  const after = fit === 'start' || fit === 'inside' ? '' : ' ';
  return before + [...lead, last].join(' ') + after;
}

/** A term in the words of PostgreSQL. Words hold only letters and digits, so they need no escapes. */
class TermInPostgres {
  private readonly phrases: (Phrase & { lastWords: string[] })[];

  constructor(private readonly term: Term) {
    this.phrases = term.phrases.map((phrase) => ({ ...phrase, lastWords: phrase.forms?.all() ?? [phrase.last] }));
  }

  /** Undefined for the end or the inside of a word, which the index cannot find. */
  get tsquery(): string | undefined {
    if (this.phrases.some(({ fit }) => fit === 'end' || fit === 'inside')) return undefined;
    const alternatives = this.phrases.map(({ lead, lastWords, fit }) => {
      const last = lastWords.map((word) => `'${lexeme(word)}'${fit === 'start' ? ':*' : ''}`).join(' | ');
      return [...lead.map((word) => `'${lexeme(word)}'`), `(${last})`].join(' & ');
    });
    return `(${alternatives.join(' | ')})`;
  }

  isIn(column: string): Fragment {
    return anyOf(
      this.phrases.map((phrase) => {
        const core = coreOf(phrase);
        if (phrase.lastWords.length === 1) return fragment(`strpos(${column}, ?) > 0`, needleOf(phrase, phrase.last));
        const pattern = needleOf(phrase, `(?:${phrase.lastWords.join('|')})`);
        return fragment(`strpos(${column}, ?) > 0 AND ${column} ~ ?`, core, pattern);
      }),
    );
  }

  /** What a row that the index has found must also meet. For a single word the index is exact, unless the row has lexemes of its own. */
  get check(): Fragment {
    const { withParts } = this.term;
    const inText = anyOf(['title', 'body', ...(withParts ? ['parts'] : [])].map((column) => this.isIn(column)));
    const isOneWord = this.phrases.every(({ lead, last }) => lead.length === 0 && lexeme(last) === last);
    return withParts && isOneWord && this.tsquery !== undefined ? anyOf([fragment('lexemes IS NULL'), inText]) : inText;
  }

  /** From 0 to 1, by how often the body has the term for its length. */
  get strength(): Fragment {
    const core = coreOf(this.phrases[0] ?? { lead: [], last: ' ', fit: 'whole' });
    const count = compose`(octet_length(body) - octet_length(replace(body, ${bound(core)}, '')))::float / ${bound(Buffer.byteLength(core))}`;
    return compose`1 - 1 / (1 + (1 + ${count}) / (1 + octet_length(body) / 2000.0))`;
  }
}

/** What follows FROM, for the rows that have every one of the terms. */
function rowsWith(terms: readonly TermInPostgres[], filters: readonly Fragment[]): Fragment {
  const tsqueries = terms.flatMap(({ tsquery }) => tsquery ?? []);
  const where = allOf([...terms.map(({ check }) => check), ...filters]);
  if (tsqueries.length === 0) return compose`search WHERE ${where}`;
  const tsquery = bound(`(${tsqueries.join(' & ')}) | '${ANY_WORD}'`);
  // `OFFSET 0` holds the planner to the index of words, which are slow to work out row by row.
  return compose`(SELECT * FROM search WHERE ${WORDS} @@ ${tsquery}::tsquery OFFSET 0) AS search WHERE ${where}`;
}

interface Found {
  id: string;
  in_title?: boolean;
  count: number;
}

export class PostgresSearcher implements Searcher {
  private readonly prepared = memoised(termKey, (term: Term) => new TermInPostgres(term));

  constructor(private readonly sql: Sql) {}

  count(term: Term, filters: readonly Fragment[]): Promise<number> {
    const { text, parameters } = rowsWith([this.prepared(term)], filters);
    return countOf(this.sql, text, parameters);
  }

  async find(query: SearchQuery) {
    let rows = await (query.needs === 'any' ? this.withAny(query) : this.withAll(query, MATCHES_WORTH_SCORING));
    const count = rows[0]?.count ?? 0;
    if (count > MATCHES_WORTH_SCORING && rows.some(({ in_title }) => in_title === false))
      rows = await this.withAll(query, count);
    return { ids: rows.map(({ id }) => id), count };
  }

  private scoreOf(term: WeightedTerm): Fragment {
    return compose`${bound(term.weight)}::float * (${this.prepared(term).strength})`;
  }

  /** The matches in titles are all scored, and of the others only so many. */
  private withAll({ terms, filters, limit }: SearchQuery, scored: number): Promise<Found[]> {
    const prepared = terms.map(this.prepared);
    const inTitle = allOf(prepared.map((term) => term.isIn('title')));
    const score = joined(
      terms.map((term) => this.scoreOf(term)),
      ' + ',
    );
    return rowsOf(
      this.sql,
      compose`SELECT id, in_title, count(*) OVER () AS count FROM (
        SELECT id, in_title, CASE WHEN in_title OR row_number() OVER () <= ${bound(scored)} THEN ${score} END AS score
        FROM (SELECT id, body, ${inTitle} AS in_title FROM ${rowsWith(prepared, filters)}) AS found OFFSET 0
      ) AS scored ORDER BY in_title DESC, score DESC, id LIMIT ${bound(limit)}`,
    );
  }

  private withAny({ terms, filters, limit }: SearchQuery): Promise<Found[]> {
    const hits = terms.map(
      (term) => compose`SELECT id, ${this.scoreOf(term)} AS score FROM ${rowsWith([this.prepared(term)], filters)}`,
    );
    return rowsOf(
      this.sql,
      compose`SELECT id, count(*) OVER () AS count FROM (${joined(hits, ' UNION ALL ')}) AS hits
        GROUP BY id ORDER BY sum(score) DESC, id LIMIT ${bound(limit)}`,
    );
  }
}
