import { asBuffer } from '../../base/bytes.js';
import { scalarsOf } from '../../document/header/fields.js';
import { instantOf } from '../../document/header/ordering.js';
import { idOf } from '../../document/keys.js';
import { resolveLinks } from '../../document/markdown/links.js';
import { DocumentText, labelOf, type Reading } from '../../document/reading.js';
import { indexText } from '../../document/search/words.js';
import type { SearchEntry } from '../backend.js';
import type { Row } from '../schema.js';
import { indexedField, indexedTarget, storable } from './values.js';

/** Each item of a list repeats the list's name, so with no bound a small header could fill the index. */
const MAX_INDEXED_NAME = 512;

/** What the indexes hold for some documents. It depends on their keys and bytes alone. */
export interface IndexRows {
  documents: Row<'documents'>[];
  fields: Row<'fields'>[];
  links: Row<'links'>[];
  search: SearchEntry[];
  /** The ids whose links were not read again, since their bodies are as they were. */
  keptLinks: string[];
}

export interface DocumentToIndex {
  key: string;
  /** Null where they were not loaded: the reading is complete, or the document is over the size limit. */
  bytes: Uint8Array | null;
  reading?: Reading;
  /** The indexes hold this key with the same body, and so with the same links. */
  sameBody?: boolean;
}

export function indexRows(documents: readonly DocumentToIndex[]): IndexRows {
  const rows: IndexRows = { documents: [], fields: [], links: [], search: [], keptLinks: [] };
  for (const document of documents) addRows(rows, document);
  return rows;
}

function completeReading({ bytes, reading = {}, sameBody = false }: DocumentToIndex): Required<Reading> {
  if (reading.header && reading.body) return { header: reading.header, body: reading.body };
  const text = new DocumentText(bytes && asBuffer(bytes));
  return { header: reading.header ?? text.readHeader(), body: reading.body ?? text.readBody({ withLinks: !sameBody }) };
}

function addRows(rows: IndexRows, document: DocumentToIndex): void {
  const { key, sameBody } = document;
  const id = idOf(key);
  const { header, body } = completeReading(document);
  const fault = header.fault ?? body.fault;
  const label = (name: string) => {
    const text = labelOf(header.fields, name);
    return text && storable(text);
  };
  const title = label('title');
  rows.documents.push({
    id,
    key,
    // Malformed documents are looked for among those with no type.
    type: fault ? null : label('type'),
    title,
    problem: fault ? storable(fault.message) : null,
    stale_at: instantOf(label('stale_after') ?? '') ?? null,
    frontmatter: JSON.stringify(header.fields),
  });

  const scalars = scalarsOf(header.fields);
  const fields = scalars
    .filter(([name]) => name.length <= MAX_INDEXED_NAME)
    .map(([name, value]) => indexedField(name, value));
  for (const field of new Map(fields.map((each) => [`${each.name}\0${each.value}`, each])).values())
    rows.fields.push({ id, ...field });

  if (sameBody) rows.keptLinks.push(id);
  else if (body.links.length > 0) {
    const first = rows.links.length;
    for (const link of resolveLinks(key, body.links)) {
      const { target, to_document } = indexedTarget(link.target);
      rows.links.push({
        source: id,
        ordinal: rows.links.length - first,
        target,
        to_document,
        text: storable(link.text),
      });
    }
  }

  const values = scalars.filter(([name]) => name !== 'title').map(([, value]) => value);
  rows.search.push({ id, title: indexText(title ?? ''), body: body.words, values: indexText(values.join('\n')) });
}
