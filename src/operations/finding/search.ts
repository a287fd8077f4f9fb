import { usage } from '../../base/errors.js';
import { compareText } from '../../document/header/ordering.js';
import { coreOf, holdsTerms } from '../../document/search/matching.js';
import { hasLiterals, parseQuery, singleWords, type Term, termKey } from '../../document/search/query.js';
import { hasAnyTerm, scoringAmong, type WeightedTerm } from '../../document/search/ranking.js';
import type { Selection } from '../../store/queries/filters.js';
import { type BlobRow, blobsWithTexts } from '../../store/queries/objects.js';
import { IndexSearch } from '../../store/queries/search.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { cursorFor, pageSize, PAGING, placeOf } from '../core/paging.js';
import { flag, required, text } from '../core/params.js';
import { fieldsToShow, labelsOf, namesIn, withFields } from './columns.js';
import { doubtsAbout } from './doubts.js';
import { FILTERS, selectionOf } from './filters.js';
import { type Hit, readHits, withLiterals } from './hits.js';

const MAX_QUERY_LENGTH = 2048;
/** The index finds the best matches roughly. So many of them are then read, and ranked by their text. */
const RANKED = 100;
const MAX_TEXTS_IN_SQL = 16;

const PARAMS = {
  words: required(text('Words or a question; "quoted phrases", word*, *word and *word* work')),
  exact: flag('Match whole words as they are typed, and list nothing as related'),
  ...FILTERS,
  fields: fieldsToShow,
  ...PAGING,
};

export const search = defineRead({
  summary: 'Search documents and the names of blobs, best match first',
  role: 'reader',
  params: PARAMS,
  scans: true,
  check({ words }) {
    if (words.length > MAX_QUERY_LENGTH) throw usage(`the query is over the limit of ${MAX_QUERY_LENGTH} characters`);
  },
  async run(input, context) {
    const terms = parseQuery(input.words, input.exact);
    const selection = selectionOf(input, context.caller);
    const names = namesIn(input.fields);
    const [offset] = placeOf<[number]>(input, 0);
    const size = pageSize(input);
    const index = new IndexSearch(context.snapshot, selection, context.caller.scope);
    const { hits, count } = await withEveryTerm(context, index, terms, offset, size);
    const room = offset > 0 ? 0 : (input.limit === 0 ? RANKED : size) - count;
    // What has some words of a phrase that has been found is not worth showing.
    const wantsRelated = !input.exact && room > 0 && (terms.length > 1 || count === 0);
    const related = wantsRelated ? await withSomeWords(context, index, terms, hits, room) : [];
    const blobs = offset > 0 ? [] : await blobsNamed(context, terms, selection);
    const shown = (some: Hit[]) =>
      withFields(context.snapshot, some, names, (hit) => {
        const { id, heading, snippet, version } = hit;
        return { id, title: labelsOf(hit).title, heading, snippet, version };
      });
    return {
      count,
      results: await shown(hits),
      related: input.exact ? undefined : await shown(related),
      blob_count: blobs.length > size ? blobs.length : undefined,
      blobs: blobs.slice(0, size),
      ...(await doubtsAbout(context, selection, { isEmpty: count + related.length === 0 })),
      next_cursor: offset + hits.length < count ? cursorFor(offset + hits.length) : undefined,
    };
  },
});

/** The first hits in the order of their scores, and then the others as they are. */
function ranked(
  hits: readonly Hit[],
  terms: readonly WeightedTerm[],
  { titlesFirst }: { titlesFirst: boolean },
): Hit[] {
  const best = hits.slice(0, RANKED);
  const score = scoringAmong(
    best.map(({ evidence }) => evidence),
    terms,
  );
  const scored = best.map((hit) => ({ hit, tier: titlesFirst ? hit.titleMatch : 0, score: score(hit.evidence) }));
  scored.sort((a, b) => b.tier - a.tier || b.score - a.score || compareText(a.hit.id, b.hit.id));
  return [...scored.map(({ hit }) => hit), ...hits.slice(RANKED)];
}

async function withEveryTerm(context: ReadContext, index: IndexSearch, terms: Term[], offset: number, size: number) {
  if (terms.length === 0) return { hits: [], count: 0 };
  const weighted = await index.weigh(terms);
  const end = Math.max(RANKED, offset + size);
  let found;
  if (!hasLiterals(terms)) found = await index.withAll(weighted, end);
  else {
    const ids = await withLiterals(context, (await index.withAll(weighted, Number.MAX_SAFE_INTEGER)).ids, terms);
    found = { ids, count: ids.length };
  }
  const { ids, count } = found;
  if (offset >= RANKED) return { hits: await readHits(context, ids.slice(offset, end), weighted), count };
  const hits = ranked(await readHits(context, ids.slice(0, end), weighted), weighted, { titlesFirst: true });
  return { hits: hits.slice(offset, offset + size), count };
}

async function withSomeWords(
  context: ReadContext,
  index: IndexSearch,
  terms: Term[],
  shown: Hit[],
  room: number,
): Promise<Hit[]> {
  const words = singleWords(terms);
  const asksTheSame = words.length === 1 && words.map(termKey).join() === terms.map(termKey).join();
  if (asksTheSame) return [];
  const weighted = await index.weigh(words);
  const known = new Set(shown.map(({ id }) => id));
  const ids = (await index.withAny(weighted, Math.max(RANKED, room + known.size))).filter((id) => !known.has(id));
  const hits = (await readHits(context, ids, weighted)).filter(({ evidence }) => hasAnyTerm(evidence));
  return ranked(hits, weighted, { titlesFirst: false }).slice(0, room);
}

/** A blob has no fields, so it passes no filter. */
async function blobsNamed(
  { snapshot }: ReadContext,
  terms: Term[],
  { filters, prefixes }: Selection,
): Promise<BlobRow[]> {
  if (terms.length === 0 || filters.length > 0) return [];
  const cores = terms.flatMap(({ phrases }) => (phrases.length === 1 ? phrases.map(coreOf) : []));
  return (await blobsWithTexts(snapshot, prefixes, cores.slice(0, MAX_TEXTS_IN_SQL))).filter(({ key }) =>
    holdsTerms(key, terms),
  );
}
