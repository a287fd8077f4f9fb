import { slices } from '../../base/collections.js';
import { expectToHash } from '../../base/digest.js';
import { hasCode } from '../../base/errors.js';
import { foldText } from '../../document/folding.js';
import { scalarsOf } from '../../document/header/fields.js';
import { bodyOf } from '../../document/header/sections.js';
import { fileName } from '../../document/keys.js';
import { headingAt } from '../../document/markdown/headings.js';
import { holdsTerms, placesOf } from '../../document/search/matching.js';
import { hasLiterals, type Term } from '../../document/search/query.js';
import { type Evidence, evidenceIn, type WeightedTerm } from '../../document/search/ranking.js';
import { bestPlace, passage } from '../../document/search/snippet.js';
import { documentWords, indexText, searchedValues, searchWords, wordsOf } from '../../document/search/words.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { groupsOf } from '../../store/index/indexer.js';
import { type DocumentRow, documentRows, fieldsOfRow } from '../../store/queries/documents.js';
import type { ReadContext } from '../core/operation.js';

/** Whether a document's title or its name is all that was asked for, or has that. The higher ranks first. */
const TITLE_MATCH = { none: 0, has: 1, is: 2 };

/** A document that a search has found, and what its text shows. */
export interface Hit extends DocumentRow {
  evidence: Evidence;
  /** A `TITLE_MATCH`. */
  titleMatch: number;
  snippet: string;
  heading: string | null;
}

/** A damaged document does not fail the search for all the others. */
async function readBody({ snapshot, warn }: ReadContext, row: DocumentRow): Promise<string> {
  try {
    return row.size > MAX_DOCUMENT_BYTES ? '' : bodyOf((await snapshot.bytes(row)).toString());
  } catch (error) {
    if (!hasCode(error, 'INTEGRITY_MISMATCH')) throw error;
    warn({ code: error.code, message: error.message });
    return '';
  }
}

/** What `look` makes of each document. Few of their texts are in memory at once. */
async function readEach<Result>(
  context: ReadContext,
  ids: readonly string[],
  look: (row: DocumentRow, body: string, values: string[]) => Result,
): Promise<Result[]> {
  const read = async (row: DocumentRow) =>
    look(row, await readBody(context, row), searchedValues(scalarsOf(fieldsOfRow(row))));
  const results = [];
  for (const some of slices(ids, 1000)) {
    const rows = await documentRows(context.snapshot, some);
    expectToHash(rows.reduce((sum, { size }) => sum + size, 0));
    for (const group of groupsOf(rows)) results.push(...(await Promise.all(group.map(read))));
  }
  return results;
}

function literalsIn(row: DocumentRow, body: string, values: readonly string[], terms: readonly Term[]): boolean[] {
  const folded = hasLiterals(terms) ? foldText([row.title, row.id, ...values, body].join('\n')) : '';
  return terms.map(({ literal }) => literal === undefined || folded.includes(literal));
}

/** The index holds no symbols, so a term such as `c++` is looked for in the text. */
export async function withLiterals(
  context: ReadContext,
  ids: readonly string[],
  terms: readonly Term[],
): Promise<string[]> {
  const found = await readEach(context, ids, (row, body, values) =>
    literalsIn(row, body, values, terms).every(Boolean) ? [row.id] : [],
  );
  return found.flat();
}

function titleMatchOf({ id, title }: DocumentRow, { inTitle }: Evidence, terms: readonly Term[]): number {
  if (hasLiterals(terms)) return holdsTerms(`${title}\n${fileName(id)}`, terms) ? TITLE_MATCH.has : TITLE_MATCH.none;
  if (!inTitle.every(Boolean)) return TITLE_MATCH.none;
  const asked = terms.reduce((sum, { phrases: [phrase] }) => sum + (phrase?.lead.length ?? 0) + 1, 0);
  const isAll = (name: string) => wordsOf(indexText(name)).length === asked && holdsTerms(name, terms);
  return isAll(title) || isAll(fileName(id)) ? TITLE_MATCH.is : TITLE_MATCH.has;
}

export function readHits(context: ReadContext, ids: readonly string[], terms: readonly WeightedTerm[]): Promise<Hit[]> {
  const absent: Term = { phrases: [], withParts: false };
  return readEach(context, ids, (row, body, values) => {
    const hasLiteral = literalsIn(row, body, values, terms);
    const words = documentWords(row.id, row.title, values, searchWords(body));
    const evidence = evidenceIn(
      words,
      terms.map((term, at) => (hasLiteral[at] ? term : absent)),
    );
    const place = bestPlace(body, words.body, terms, evidence.places);
    const snippet = place === undefined ? (snippetOfFields(row, terms) ?? passage(body, 0)) : passage(body, place);
    const heading = (place === undefined ? undefined : headingAt(body, place)) ?? null;
    return { ...row, evidence, titleMatch: titleMatchOf(row, evidence, terms), snippet, heading };
  });
}

function snippetOfFields(row: DocumentRow, terms: readonly WeightedTerm[]): string | undefined {
  const text = scalarsOf(fieldsOfRow(row))
    .map(([, value]) => value)
    .join('\n');
  const indexed = indexText(text);
  const place = bestPlace(
    text,
    indexed,
    terms,
    terms.map((term) => placesOf(indexed, term)),
  );
  return place === undefined ? undefined : passage(text, place);
}
