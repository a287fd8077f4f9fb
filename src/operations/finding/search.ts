import { slices } from '../../base/collections.js';
import { expectToHash } from '../../base/digest.js';
import { hasCode, usage } from '../../base/errors.js';
import { type Fields, scalarsOf } from '../../document/header/fields.js';
import { findSections } from '../../document/header/sections.js';
import { passage, snippetsFor } from '../../document/search/snippet.js';
import { foldText, holdsTerms, parseQuery, type Term } from '../../document/search/words.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import type { Fragment } from '../../store/backend.js';
import { groupsOf } from '../../store/index/indexer.js';
import { fragment, startsWith } from '../../store/queries/fragments.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { cursorFor, pageSize, PAGING, placeOf } from '../core/paging.js';
import { required, text } from '../core/params.js';
import { FILTERS, filtersOf, matchingIds } from './filters.js';
import { type DocumentRow, documentRows } from './listing.js';

const MAX_QUERY_LENGTH = 2048;

export const search = defineRead({
  summary: 'Search the text of documents, best match first',
  role: 'reader',
  params: {
    words: required(text('Words that must all appear; "quoted phrases" and word* work')),
    ...FILTERS,
    ...PAGING,
  },
  check({ words }) {
    if (words.length > MAX_QUERY_LENGTH) throw usage(`the query is over the limit of ${MAX_QUERY_LENGTH} characters`);
  },
  async run(input, context) {
    const { snapshot, caller } = context;
    const terms = parseQuery(input.words);
    const [offset] = placeOf<[number]>(input, 0);
    const fieldFilters = filtersOf(input);
    const passing = matchingIds(fieldFilters, []);
    const filters = [
      ...startsWith('id', input.prefix, caller.scope),
      ...(fieldFilters.length > 0 ? [fragment(`id IN (${passing.text})`, ...passing.parameters)] : []),
    ];
    const page = { filters, limit: pageSize(input), offset };
    const indexed = caller.scope === '' && terms.length > 0 && terms.every(({ literal }) => literal === undefined);
    const { ids, count } = await (indexed
      ? snapshot.backend.search.find(snapshot.sql, { terms, ...page })
      : findAmongCandidates(context, terms, page));
    const snippetOf = snippetsFor(terms);
    const resultOf = async (row: DocumentRow) => {
      const { body, fields } = await readText(context, row);
      const snippet = snippetOf(body) ?? snippetOf(fields) ?? passage(body, 0);
      return { id: row.id, title: row.title, snippet, version: row.version };
    };
    const found = await documentRows(snapshot.sql, ids);
    expectToHash(found.reduce((sum, { size }) => sum + size, 0));
    const results = [];
    for (const rows of groupsOf(found)) results.push(...(await Promise.all(rows.map(resultOf))));
    return { count, results, next_cursor: offset + ids.length < count ? cursorFor(offset + ids.length) : undefined };
  },
});

/** A damaged document does not fail the search for all the others. */
async function readText({ snapshot, warn }: ReadContext, row: DocumentRow): Promise<{ body: string; fields: string }> {
  const fields = scalarsOf(JSON.parse(row.frontmatter) as Fields)
    .map(([, value]) => value)
    .join('\n');
  try {
    const whole = row.size > MAX_DOCUMENT_BYTES ? '' : (await snapshot.bytes(row)).toString();
    return { body: findSections(whole)?.body ?? whole, fields };
  } catch (error) {
    if (!hasCode(error, 'INTEGRITY_MISMATCH')) throw error;
    warn({ code: error.code, message: error.message });
    return { body: '', fields };
  }
}

async function candidates({ backend, sql }: Snapshot, terms: Term[], filters: Fragment[]): Promise<string[]> {
  if (terms.length > 0)
    return (await backend.search.find(sql, { terms, filters, limit: pageSize({ limit: 0 }), offset: 0 })).ids;
  const all = matchingIds([], filters);
  return (await sql.all<{ id: string }>(`${all.text} ORDER BY 1`, all.parameters)).map(({ id }) => id);
}

/**
 * For the queries that the index cannot answer alone. It holds no symbols, so a term such as `c++` is looked for in
 * the text. And its order rests on how common words are in the whole store, which a caller with a scope must not learn.
 */
async function findAmongCandidates(
  context: ReadContext,
  terms: Term[],
  { filters, limit, offset }: { filters: Fragment[]; limit: number; offset: number },
) {
  const { snapshot, caller } = context;
  const worded = terms.filter(({ words }) => words.length > 0);
  const found = terms.length === 0 ? [] : await candidates(snapshot, worded, filters);
  const literals = terms.flatMap(({ literal }) => literal ?? []);
  const holdsLiterals = async (row: DocumentRow) => {
    const { body, fields } = await readText(context, row);
    const folded = foldText(`${body}\n${fields}`);
    return literals.every((literal) => folded.includes(literal));
  };
  const [inTitle, elsewhere]: [string[], string[]] = [[], []];
  for (const ids of slices(caller.scope === '' ? found : found.sort(), 1000)) {
    for (const row of await documentRows(snapshot.sql, ids)) {
      if (row.title !== null && holdsTerms(row.title, terms)) inTitle.push(row.id);
      else if (literals.length === 0 || (await holdsLiterals(row))) elsewhere.push(row.id);
    }
  }
  const ids = [...inTitle, ...elsewhere];
  return { ids: ids.slice(offset, offset + limit), count: ids.length };
}
