import { analyse, type Analysis } from '../../document/analysis.js';
import { idOf } from '../../document/keys.js';
import type { SearchEntry } from '../backend.js';
import type { Row } from '../schema.js';
import { indexedField, linkTarget } from './values.js';

/** What the indexes hold for some documents. */
export interface IndexRows {
  documents: Row<'documents'>[];
  fields: Row<'fields'>[];
  links: Row<'links'>[];
  search: SearchEntry[];
  /** The ids whose links were not read again, since their bodies are as they were. */
  keptLinks: string[];
}

export interface Source {
  key: string;
  /** Null for a document that is over the size limit, and so is not read. */
  bytes: Uint8Array | null;
  /** The indexes hold this key with the same body, and so with the same links. */
  sameBody?: boolean;
}

export async function indexRows(sources: readonly Source[]): Promise<IndexRows> {
  const rows: IndexRows = { documents: [], fields: [], links: [], search: [], keptLinks: [] };
  for (const { key, bytes, sameBody = false } of sources) {
    if (sameBody) rows.keptLinks.push(idOf(key));
    addRows(
      rows,
      key,
      await analyse(key, bytes && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), !sameBody),
    );
  }
  return rows;
}

function addRows(rows: IndexRows, key: string, analysis: Analysis): void {
  const { type, title, problem, staleAt, frontmatter } = analysis;
  const id = idOf(key);
  rows.documents.push({ id, key, type, title, problem, stale_at: staleAt, frontmatter });
  const distinct = new Map(analysis.fields.map((field) => [field.join('\0'), field]));
  for (const [name, value] of distinct.values()) rows.fields.push({ id, ...indexedField(name, value) });
  for (const [ordinal, { target, text }] of analysis.links.entries())
    rows.links.push({ source: id, ordinal, target: linkTarget(target), text });
  rows.search.push({ id, title: analysis.searchTitle, body: analysis.searchBody });
}
