import { slices } from '../../base/collections.js';
import { expectToHash } from '../../base/digest.js';
import { hasCode, usage } from '../../base/errors.js';
import { scalarsOf } from '../../document/header/fields.js';
import { findSections } from '../../document/header/sections.js';
import { passage, snippetsFor } from '../../document/search/snippet.js';
import { foldText, holdsTerms, parseQuery, type Term } from '../../document/search/words.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { groupsOf } from '../../store/index/indexer.js';
import {
  type DocumentRow,
  documentRows,
  fieldsOfRow,
  searchDocuments,
  selectedIds,
} from '../../store/queries/documents.js';
import type { Selection } from '../../store/queries/filters.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { cursorFor, pageSize, PAGING, placeOf } from '../core/paging.js';
import { required, text } from '../core/params.js';
import { FILTERS, selectionOf } from './filters.js';

const MAX_QUERY_LENGTH = 2048;

export const search = defineRead({
  summary: 'Search the text of documents, best match first',
  role: 'reader',
  params: {
    words: required(text('Words that must all appear; "quoted phrases" and word* work')),
    ...FILTERS,
    ...PAGING,
  },
  scans: true,
  check({ words }) {
    if (words.length > MAX_QUERY_LENGTH) throw usage(`the query is over the limit of ${MAX_QUERY_LENGTH} characters`);
  },
  async run(input, context) {
    const { snapshot, caller } = context;
    const terms = parseQuery(input.words);
    const [offset] = placeOf<[number]>(input, 0);
    const selection = selectionOf(input, caller);
    const page = { limit: pageSize(input), offset };
    const indexed = caller.scope === '' && terms.length > 0 && terms.every(({ literal }) => literal === undefined);
    const { ids, count } = await (indexed
      ? searchDocuments(snapshot, terms, selection, page)
      : findAmongCandidates(context, terms, selection, page));
    const snippetOf = snippetsFor(terms);
    const resultOf = async (row: DocumentRow) => {
      const { body, fields } = await readText(context, row);
      const snippet = snippetOf(body) ?? snippetOf(fields) ?? passage(body, 0);
      return { id: row.id, title: row.title, snippet, version: row.version };
    };
    const found = await documentRows(snapshot, ids);
    expectToHash(found.reduce((sum, { size }) => sum + size, 0));
    const results = [];
    for (const rows of groupsOf(found)) results.push(...(await Promise.all(rows.map(resultOf))));
    return { count, results, next_cursor: offset + ids.length < count ? cursorFor(offset + ids.length) : undefined };
  },
});

/** A damaged document does not fail the search for all the others. */
async function readText({ snapshot, warn }: ReadContext, row: DocumentRow): Promise<{ body: string; fields: string }> {
  const fields = scalarsOf(fieldsOfRow(row))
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

async function candidates(snapshot: Snapshot, terms: Term[], selection: Selection): Promise<string[]> {
  if (terms.length === 0) return (await selectedIds(snapshot, selection)).ids;
  return (await searchDocuments(snapshot, terms, selection, { limit: pageSize({ limit: 0 }), offset: 0 })).ids;
}

/**
 * For the queries that the index cannot answer alone. It holds no symbols, so a term such as `c++` is looked for in
 * the text. And its order rests on how common words are in the whole store, which a caller with a scope must not learn.
 */
async function findAmongCandidates(
  context: ReadContext,
  terms: Term[],
  selection: Selection,
  { limit, offset }: { limit: number; offset: number },
) {
  const { snapshot, caller } = context;
  const worded = terms.filter(({ words }) => words.length > 0);
  const found = terms.length === 0 ? [] : await candidates(snapshot, worded, selection);
  const literals = terms.flatMap(({ literal }) => literal ?? []);
  const holdsLiterals = async (row: DocumentRow) => {
    const { body, fields } = await readText(context, row);
    const folded = foldText(`${body}\n${fields}`);
    return literals.every((literal) => folded.includes(literal));
  };
  const inTitle: string[] = [];
  const elsewhere: string[] = [];
  for (const ids of slices(caller.scope === '' ? found : found.sort(), 1000)) {
    for (const row of await documentRows(snapshot, ids)) {
      if (row.title !== null && holdsTerms(row.title, terms)) inTitle.push(row.id);
      else if (literals.length === 0 || (await holdsLiterals(row))) elsewhere.push(row.id);
    }
  }
  const ids = [...inTitle, ...elsewhere];
  return { ids: ids.slice(offset, offset + limit), count: ids.length };
}
