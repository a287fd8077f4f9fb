import { usage, type Warning } from '../../base/errors.js';
import type { Fields } from '../../document/header/fields.js';
import { foreignHeaderIn } from '../../document/header/sections.js';
import { idOf, isDocumentKey, isFolderPage } from '../../document/keys.js';
import { DocumentText, type HeaderReading, labelOf, refusalOf } from '../../document/reading.js';
import { flawedAmong } from '../../store/queries/documents.js';
import type { Content } from '../../store/write/staging.js';
import type { Offer, Transaction } from '../../store/write/transaction.js';

const MAX_WARNINGS = 100;

/**
 * Where stored documents come from.
 * - `author`: a caller who can mend them, so a malformed one is refused.
 * - `patch`: a caller who changes a part of one, and answers only for what that makes worse.
 * - `outside`: a folder or a branch, whose files must not be lost, so they are stored with warnings.
 * - `store`: this store, where they have been admitted before.
 */
export type ContentSource = 'author' | 'patch' | 'outside' | 'store';

export interface Admission {
  source: ContentSource;
  /** Refuse a document that has no type. */
  strict?: boolean;
  warn(warning: Warning): void;
}

/**
 * The one check of what a write stores. It runs after the write's handler, on the final bytes, and inside its
 * transaction, so a refusal takes the whole write back.
 */
export async function admit(transaction: Transaction, admission: Admission): Promise<void> {
  const documents = transaction.takeOffers().filter(({ key }) => isDocumentKey(key));
  if (admission.source === 'outside') await warnAbout(transaction, documents, admission);
  else if (admission.source !== 'store')
    for (const document of documents) await check(transaction, document, admission);
}

async function check(transaction: Transaction, { key, content, replaces }: Offer, admission: Admission): Promise<void> {
  const { source, strict, warn } = admission;
  const { fields, fault } = await readHeader(transaction, content);
  const isUntyped = labelOf(fields, 'type') === null && !isFolderPage(idOf(key));
  if (!fault && !isUntyped) return;
  const before = source === 'patch' && replaces ? await readHeader(transaction, { ...replaces }) : undefined;
  if (fault && !before?.fault) throw refusalOf(fault);
  if (fault) warn(malformedWarning(key, fault.message));
  const wasUntyped = before && labelOf(before.fields, 'type') === null;
  if (!isUntyped || (wasUntyped && !strict)) return;
  const foreign = foreignHeaderIn((await transaction.bytes(content)).toString('utf8', 0, 1024));
  const message = foreign
    ? `${key} has no type: it starts with ${foreign}, which Sheaf cannot read`
    : `${key} has no type in its frontmatter, or no frontmatter`;
  if (strict) throw usage(`${message}; --strict refuses that`);
  warn({ code: 'UNTYPED', message });
}

/** With the fault of the body too, where that has been read. */
async function readHeader(transaction: Transaction, content: Content): Promise<HeaderReading> {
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

/** There may be very many, so they are parsed in bulk on their way into the indexes, which are then asked. */
async function warnAbout(transaction: Transaction, documents: readonly Offer[], { warn }: Admission): Promise<void> {
  const ids = documents.filter(({ isChange }) => isChange).map(({ key }) => idOf(key));
  const flawed = await flawedAmong(transaction, ids);
  const malformed = flawed.flatMap(({ key, problem }) => (problem === null ? [] : malformedWarning(key, problem)));
  for (const warning of malformed.slice(0, MAX_WARNINGS)) warn(warning);
  const more = malformed.length - MAX_WARNINGS;
  if (more > 0) warn({ code: 'MORE_WARNINGS', message: `${more} more documents are malformed; see sheaf status` });

  const untyped = flawed.filter(({ key, problem }) => problem === null && !isFolderPage(idOf(key)));
  const [first] = untyped;
  if (!first) return;
  const count = untyped.length === 1 ? '1 document has' : `${untyped.length} documents have`;
  warn({ code: 'UNTYPED', message: `${count} no type, such as ${first.key}; see sheaf status` });
}

export function malformedWarning(key: string, problem: string): Warning {
  return { code: 'MALFORMED', message: `${key} is malformed, and is kept as it is: ${problem}` };
}
