import { usage, type Warning } from '../../base/errors.js';
import type { Fields } from '../../document/header/fields.js';
import { idOf, isDocumentKey, isFolderPage } from '../../document/keys.js';
import { DocumentText, labelOf, refusalOf } from '../../document/reading.js';
import { typelessAmong } from '../../store/queries/documents.js';
import type { Content } from '../../store/write/staging.js';
import type { Offer, Transaction } from '../../store/write/transaction.js';

const MAX_WARNINGS = 100;

/**
 * Where stored documents come from.
 * - `author`: a caller who can mend them, so a malformed one is refused.
 * - `outside`: a folder or a branch, whose files must not be lost, so they are stored with warnings.
 * - `store`: this store, where they have been admitted before.
 */
export type ContentSource = 'author' | 'outside' | 'store';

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
  if (admission.source === 'author') for (const document of documents) await check(transaction, document, admission);
}

async function check(transaction: Transaction, { key, content }: Offer, { strict, warn }: Admission): Promise<void> {
  const fields = await readableFields(transaction, content);
  if (labelOf(fields, 'type') !== null || isFolderPage(idOf(key))) return;
  if (strict) throw usage(`${untypedWarning(key).message}, which --strict refuses`);
  warn(untypedWarning(key));
}

/** The fields of a document that a caller wrote. It throws where the document is malformed. */
export async function readableFields(transaction: Transaction, content: Content): Promise<Fields> {
  content.reading ??= {};
  content.reading.header ??= new DocumentText(await transaction.bytes(content)).readHeader();
  const { header, body } = content.reading;
  const fault = header.fault ?? body?.fault;
  if (fault) throw refusalOf(fault);
  return header.fields;
}

/** There may be very many, so they are parsed in bulk on their way into the indexes, which are then asked. */
async function warnAbout(transaction: Transaction, documents: readonly Offer[], { warn }: Admission): Promise<void> {
  const ids = documents.filter(({ isChange }) => isChange).map(({ key }) => idOf(key));
  const malformed: Warning[] = [];
  const untyped: Warning[] = [];
  for (const { key, problem } of await typelessAmong(transaction, ids)) {
    if (problem !== null) malformed.push(malformedWarning(key, problem));
    else if (!isFolderPage(idOf(key))) untyped.push(untypedWarning(key));
  }
  const warnings = [...malformed, ...untyped];
  for (const warning of warnings.slice(0, MAX_WARNINGS)) warn(warning);
  const more = warnings.length - MAX_WARNINGS;
  if (more > 0) warn({ code: 'MORE_WARNINGS', message: `${more} more documents have warnings; see sheaf status` });
}

function untypedWarning(key: string): Warning {
  return { code: 'UNTYPED', message: `${key} has no type in its frontmatter, or no frontmatter` };
}

export function malformedWarning(key: string, problem: string): Warning {
  return { code: 'MALFORMED', message: `${key} is malformed, and is kept as it is: ${problem}` };
}
