import { collect } from '../../base/digest.js';
import { usage } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import type { Outcome } from '../../protocol/envelope.js';
import type { Operation } from './operation.js';
import { type Form, invalid } from './params.js';

/** The most JSON that one request may be, as a batch line or an HTTP body. It holds the largest document in base64. */
export const MAX_JSON_BYTES = 48 * 1024 * 1024;
const MAX_BASE64_CONTENT_BYTES = 32 * 1024 * 1024;

export function jsonTooLarge() {
  return usage('the request is over the limit of 48 MiB of JSON', {
    details: { limit: 'json_bytes', max: MAX_JSON_BYTES },
  });
}

let utf8: InstanceType<typeof TextDecoder> | undefined;

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse((utf8 ??= new TextDecoder('utf-8', { fatal: true })).decode(bytes));
  } catch (error) {
    throw usage(`the request is not JSON in UTF-8: ${(error as Error).message}`);
  }
}

/** JSON carries `content` as `content_base64`: in a request itself, in each of its files, and in each of its requests. */
export function fromJson(given: unknown): unknown {
  if (!isFields(given)) return given;
  const each = (items: unknown[], decode: typeof withBytes) =>
    items.map((item) => (isFields(item) ? decode(item) : item));
  const withFiles = (request: Record<string, unknown>) => {
    const { files } = request;
    return withBytes(Array.isArray(files) ? { ...request, files: each(files, withBytes) } : request);
  };
  const { requests } = given;
  return withFiles(Array.isArray(requests) ? { ...given, requests: each(requests, withFiles) } : given);
}

function withBytes(given: Record<string, unknown>): Record<string, unknown> {
  if (given.content_base64 === undefined) return given;
  const { content_base64: encoded, ...rest } = given;
  if (rest.content !== undefined) throw usage('content and content_base64 cannot be used together');
  const content = Buffer.from(typeof encoded === 'string' ? encoded : '', 'base64');
  // Node's decoder passes over whatever it does not understand, so the bytes must encode back to what was given.
  const unpadded = (text: string) => text.replace(/={1,2}$/, '');
  if (typeof encoded !== 'string' || unpadded(content.toString('base64')) !== unpadded(encoded.replace(/\r?\n/g, ''))) {
    throw invalid('content_base64', 'valid base64');
  }
  return { ...rest, content };
}

/** An outcome whose bytes, if it has any, are in its receipt. */
export async function withContent(outcome: Outcome): Promise<Outcome> {
  if (!outcome.content) return outcome;
  if ((outcome.result as { size_bytes: number }).size_bytes > MAX_BASE64_CONTENT_BYTES) {
    // Starting the stream and leaving it is what frees a connection behind it.
    for await (const chunk of outcome.content) if (chunk) break;
    throw usage('the object is over the limit of 32 MiB for content in JSON; read it as a stream', {
      details: { limit: 'base64_bytes', max: MAX_BASE64_CONTENT_BYTES },
    });
  }
  const content_base64 = (await collect(outcome.content)).toString('base64');
  return { ...outcome, content: undefined, result: { ...outcome.result, content_base64 } };
}

const BASE64 = { type: 'string', contentEncoding: 'base64' };
const SCHEMAS: Record<Form, object> = {
  text: { type: 'string' },
  integer: { type: 'integer', minimum: 0 },
  flag: { type: 'boolean' },
  list: { type: 'array', items: { type: 'string' } },
  map: { type: 'object' },
  point: { anyOf: [{ type: 'string' }, { type: 'integer' }] },
  bytes: BASE64,
  files: {
    type: 'array',
    items: {
      type: 'object',
      properties: { path: { type: 'string' }, content_base64: BASE64 },
      required: ['path', 'content_base64'],
    },
  },
  requests: { type: 'array', items: { type: 'object', properties: { op: { type: 'string' } }, required: ['op'] } },
};

/** The JSON Schema of an operation's input where no command may run, so without `shared`. */
export function inputSchema({ params }: Operation) {
  const named = Object.entries(params)
    .filter(([name]) => name !== 'shared')
    .map(([name, param]) => [param.form === 'bytes' ? `${name}_base64` : name, param] as const);
  return {
    type: 'object' as const,
    properties: Object.fromEntries(
      named.map(([name, { form, about, choices }]) => [
        name,
        { ...SCHEMAS[form], description: about, ...(choices && { enum: [...choices] }) },
      ]),
    ),
    required: named.filter(([, param]) => param.required).map(([name]) => name),
    additionalProperties: false,
  };
}
