import type { Fields } from '../../document/header/fields.js';
import { DocumentText, type HeaderReading, refusalOf } from '../../document/reading.js';
import { DOCUMENT_LIMIT, MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { indexedHeader } from '../../store/queries/governed.js';
import type { ContentReference, Head } from '../../store/snapshot.js';
import type { Content, Staging } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';

/** With the fault of the body too, where that has been read. */
export async function readHeader(transaction: Transaction, content: Content): Promise<HeaderReading> {
  content.reading ??= {};
  content.reading.header ??= new DocumentText(await transaction.bytes(content)).readHeader();
  const { header, body } = content.reading;
  return { fields: header.fields, fault: header.fault ?? body?.fault };
}

/** The fields of a document that a caller wrote. It throws where the document is malformed. */
export async function readableFields(transaction: Transaction, content: Content): Promise<Fields> {
  const { fields, fault } = await readHeader(transaction, content);
  if (fault) throw refusalOf(fault);
  return fields;
}

/** The fields of a head, parsed only where neither the write nor the indexes have them at hand. */
export async function fieldsOfHead(transaction: Transaction, head: Head): Promise<Fields> {
  const staged = transaction.staged(head.version);
  const indexed = staged ? undefined : await indexedHeader(transaction, head);
  if (indexed || head.size > MAX_DOCUMENT_BYTES) return indexed ?? {};
  return (await readHeader(transaction, staged ?? { ...head })).fields;
}

/** `fields` are those that the text is known to read as, if any. */
export async function stageText(staging: Staging, text: string, fields?: Fields): Promise<Content> {
  const content = await staging.add(Buffer.from(text), DOCUMENT_LIMIT);
  return fields ? { ...content, reading: { header: { fields } } } : content;
}

export async function fieldsOfVersion(transaction: Transaction, content: ContentReference): Promise<Fields> {
  return new DocumentText(await transaction.bytes(content)).readHeader().fields;
}
