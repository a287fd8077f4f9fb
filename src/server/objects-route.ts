import { hasCode, usage } from '../base/errors.js';
import { isDocumentKey } from '../document/keys.js';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from '../document/text.js';
import { requireRole } from '../operations/core/caller.js';
import { staleHead } from '../operations/core/preconditions.js';
import { OPERATIONS } from '../operations/table.js';
import { INLINE_BYTES } from '../store/write/staging.js';
import { decodePart, type Exchange } from './exchange.js';

export const OBJECTS_PATH = '/v1/objects/';

function targetOf({ incoming }: Exchange): { key: string; query: URLSearchParams | undefined } {
  const url = incoming.url ?? '';
  const mark = url.indexOf('?');
  return {
    key: decodePart(url.slice(OBJECTS_PATH.length, mark < 0 ? undefined : mark)),
    query: mark < 0 ? undefined : new URLSearchParams(url.slice(mark)),
  };
}

/** A proxy that compresses marks a tag as weak, and the bytes behind it are still that version's. */
function tagsOf(exchange: Exchange, header: string): string[] | undefined {
  return exchange
    .header(header)
    ?.split(',')
    .map((tag) => tag.trim().replace(/^(?:W\/)?"(.*)"$/, '$1'));
}

function matches(tags: readonly string[], version: string | null): boolean {
  return version !== null && (tags.includes('*') || tags.includes(version));
}

export async function getObject(exchange: Exchange): Promise<void> {
  exchange.command = 'pull';
  const { key, query } = targetOf(exchange);
  const { result, content = [] } = await exchange.call('pull', { doc_key: key, at: query?.get('at') });
  const [required, cached] = [tagsOf(exchange, 'if-match'), tagsOf(exchange, 'if-none-match')];
  if (required && !matches(required, result.version)) throw staleHead(result.key, required.join(', '), result.version);
  const etag = `"${result.version}"`;
  if (cached && matches(cached, result.version)) {
    exchange.start(304, { etag });
    return void exchange.outgoing.end();
  }
  exchange.start(200, {
    etag,
    'sheaf-revision': result.revision,
    'content-type': result.route === 'doc' ? `${result.content_type}; charset=utf-8` : result.content_type,
    'content-length': result.size_bytes,
    // Stored HTML or SVG is downloaded, and can run nothing where a browser shows it all the same.
    'content-disposition': 'attachment',
    'content-security-policy': "sandbox; default-src 'none'",
  });
  if (exchange.incoming.method === 'HEAD') exchange.outgoing.end();
  else if (Array.isArray(content)) exchange.outgoing.end(content[0]);
  else await exchange.sendChunks(content);
}

/** The precondition of a write. One that is not a single version is judged now, and pinned to the head that met it. */
async function preconditionOf(exchange: Exchange, key: string): Promise<{ expected_version?: string } | undefined> {
  const [required, excluded] = [tagsOf(exchange, 'if-match'), tagsOf(exchange, 'if-none-match')];
  if (!required && !excluded) return undefined;
  if (!required && excluded?.includes('*') && exchange.incoming.method === 'PUT') return {};
  if (!excluded && required?.length === 1 && required[0] !== '*') return { expected_version: required[0] };
  const head = await exchange.call('pull', { doc_key: key }).then(
    ({ result }) => result.version,
    (error: unknown) => (hasCode(error, 'NOT_FOUND') ? null : Promise.reject(error as Error)),
  );
  if ((required && !matches(required, head)) || (excluded && matches(excluded, head)))
    throw staleHead(key, required?.join(', ') ?? null, head);
  return head === null ? {} : { expected_version: head };
}

async function startWrite(exchange: Exchange, name: 'promote' | 'delete') {
  exchange.command = name;
  requireRole(await exchange.identify(), OPERATIONS[name].role);
  const { key } = targetOf(exchange);
  return {
    input: { doc_key: key, request_id: exchange.header('idempotency-key') },
    precondition: await preconditionOf(exchange, key),
  };
}

export async function putObject(exchange: Exchange): Promise<void> {
  const { input, precondition } = await startWrite(exchange, 'promote');
  if (!precondition) {
    throw usage('a PUT needs If-Match with the version to replace, or If-None-Match: * to create', {
      details: { reason: 'precondition_required' },
    });
  }
  if (exchange.header('content-range') !== undefined)
    throw usage('a PUT stores a whole object, and takes no Content-Range');
  const [size, type] = [Number(exchange.header('content-length')), exchange.header('content-type')];
  const isDocument = isDocumentKey(input.doc_key);
  if (isDocument && size > MAX_DOCUMENT_BYTES) throw documentTooLarge();
  // The form type is what curl sends when it is told none.
  const content_type = isDocument || type === 'application/x-www-form-urlencoded' ? undefined : type;
  const outcome = await exchange.call(
    'promote',
    { ...input, ...precondition, content_type, content: exchange.body() },
    !(size <= INLINE_BYTES),
  );
  exchange.sendJson(outcome.diff?.added.length ? 201 : 200, exchange.envelope(outcome), {
    etag: `"${outcome.result.version}"`,
  });
}

export async function deleteObject(exchange: Exchange): Promise<void> {
  const { input, precondition } = await startWrite(exchange, 'delete');
  exchange.sendJson(200, exchange.envelope(await exchange.call('delete', { ...input, ...precondition })));
}
