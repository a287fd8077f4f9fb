import { type Chunks, wholeIfSmall } from '../base/bytes.js';
import { isDocumentKey } from '../document/keys.js';
import { DOCUMENT_LIMIT } from '../document/text.js';
import type { Caller } from '../operations/core/caller.js';
import { authorise, parseRequest } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { INLINE_BYTES } from '../store/write/staging.js';
import type { Answer } from './answers.js';
import type { Exchange } from './exchange.js';
import type { Job } from './job.js';
import { toParcel } from './parcel.js';

/**
 * Stores the bytes of a `PUT` or a framed `promote`. A large blob streams into the store from here, since nothing
 * parses it. Anything else is taken in whole, and goes to a thread.
 */
export async function storeUpload(
  exchange: Exchange,
  caller: Caller,
  fields: Record<string, unknown>,
  takeBody: () => Uint8Array | Chunks,
  reply: Job['reply'],
): Promise<Answer> {
  const { layout } = exchange.services.host.store;
  const isDocument = isDocumentKey(String(fields.doc_key));
  // Whoever would be refused is told so before a long upload, not after it.
  if (exchange.statedSize > INLINE_BYTES)
    authorise(caller, parseRequest(OPERATIONS, 'promote', { ...fields, content: '' }));
  const source = takeBody();
  const bytes = source instanceof Uint8Array ? source : await wholeIfSmall(source, INLINE_BYTES);
  if (!isDocument && !(bytes instanceof Uint8Array))
    return exchange.runHere(exchange.job({ fields, body: bytes, reply }));
  return exchange.runOnThread(exchange.job({ fields, body: await toParcel(layout, bytes, DOCUMENT_LIMIT), reply }));
}

/** An earlier version of a document may have to be rebuilt from differences, which is work for a thread. */
export function readObject(exchange: Exchange, job: Job): Promise<Answer> {
  const { at, id, doc_key: key } = job.fields ?? {};
  const mayRebuild = (at ?? null) !== null && (id !== undefined || isDocumentKey(String(key)));
  return mayRebuild ? exchange.runOnThread(job) : exchange.runHere(job);
}
