import { hasCode, usage } from '../base/errors.js';
import { isDocumentKey } from '../document/keys.js';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from '../document/text.js';
import { requireRole } from '../operations/core/caller.js';
import { staleHead } from '../operations/core/preconditions.js';
import { OPERATIONS } from '../operations/table.js';
import { type Answer, matches } from './answers.js';
import { decodePart, type Exchange } from './exchange.js';
import { type Conditions, runJobCall } from './job.js';
import { readObject, storeUpload } from './transfers.js';

export const OBJECTS_PATH = '/v1/objects/';

function targetOf({ incoming }: Exchange): { key: string; query: URLSearchParams | undefined } {
  const url = incoming.url ?? '';
  const mark = url.indexOf('?');
  return {
    key: decodePart(url.slice(OBJECTS_PATH.length, mark < 0 ? undefined : mark)),
    query: mark < 0 ? undefined : new URLSearchParams(url.slice(mark)),
  };
}

/** A proxy that compresses marks a tag as weak, or adds to it, as in `-gzip`. The bytes are still that version's. */
function tagsOf(exchange: Exchange, header: string): string[] | undefined {
  const tags = exchange.header(header)?.split(',');
  return tags?.map((tag) =>
    tag
      .trim()
      .replace(/^(?:W\/)?"(.*)"$/, '$1')
      .replace(/^(sha256:[\da-f]{64})[-+;:_.].*/, '$1'),
  );
}

function conditionsOf(exchange: Exchange): Conditions {
  return { required: tagsOf(exchange, 'if-match'), excluded: tagsOf(exchange, 'if-none-match') };
}

export function getObject(exchange: Exchange): Promise<Answer> {
  exchange.name = 'pull';
  const { key, query } = targetOf(exchange);
  const fields = { doc_key: key, at: query?.get('at') };
  return readObject(exchange, exchange.job({ fields, reply: 'object', conditions: conditionsOf(exchange) }));
}

async function headVersion(exchange: Exchange, key: string): Promise<string | null> {
  const job = { ...exchange.job({ fields: { doc_key: key }, reply: 'object' }), name: 'pull' };
  try {
    const { result } = await runJobCall(exchange.services.host, job);
    return 'version' in result ? String(result.version) : null;
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return null;
    throw error;
  }
}

/** The precondition of a write. One that is not a single version is judged now, and pinned to the head that met it. */
async function preconditionOf(exchange: Exchange, key: string): Promise<{ expected_version?: string } | undefined> {
  const { required, excluded } = conditionsOf(exchange);
  if (!required && !excluded) return undefined;
  if (!required && excluded?.includes('*') && exchange.incoming.method === 'PUT') return {};
  if (!excluded && required?.length === 1 && required[0] !== '*') return { expected_version: required[0] };
  const head = await headVersion(exchange, key);
  if ((required && !matches(required, head)) || (excluded && matches(excluded, head)))
    throw staleHead(key, required?.join(', ') ?? null, head);
  return head === null ? {} : { expected_version: head };
}

async function startWrite(exchange: Exchange, name: 'promote' | 'delete') {
  exchange.name = name;
  const caller = await exchange.identify();
  requireRole(caller, OPERATIONS[name].role);
  const { key } = targetOf(exchange);
  const precondition = await preconditionOf(exchange, key);
  return {
    caller,
    precondition,
    fields: {
      doc_key: key,
      request_id: exchange.header('idempotency-key'),
      claim: exchange.header('sheaf-claim'),
      message: decodePart(exchange.header('sheaf-message') ?? '') || undefined,
      ...precondition,
    },
  };
}

export async function putObject(exchange: Exchange): Promise<Answer> {
  const { caller, precondition, fields } = await startWrite(exchange, 'promote');
  if (!precondition) {
    throw usage('a PUT needs If-Match with the version to replace, or If-None-Match: * to create', {
      details: { reason: 'precondition_required' },
    });
  }
  if (exchange.header('content-range') !== undefined)
    throw usage('a PUT stores a whole object, and takes no Content-Range');
  const isDocument = isDocumentKey(fields.doc_key);
  if (isDocument && Number(exchange.header('content-length')) > MAX_DOCUMENT_BYTES) throw documentTooLarge();
  const type = exchange.header('content-type');
  // The form type is what curl sends when it is told none.
  const content_type = isDocument || type === 'application/x-www-form-urlencoded' ? undefined : type;
  return storeUpload(exchange, caller, { ...fields, content_type }, () => exchange.body(), 'object');
}

export async function deleteObject(exchange: Exchange): Promise<Answer> {
  const { fields } = await startWrite(exchange, 'delete');
  return exchange.runOnThread(exchange.job({ fields, reply: 'object' }));
}
