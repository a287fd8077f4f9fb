import { isUtf8 } from 'node:buffer';
import { asBuffer, collect, type SizeLimit } from '../../base/bytes.js';
import { messageOf, overLimit, type SheafError, usage } from '../../base/errors.js';
import { isFields } from '../../document/header/fields.js';
import type { Outcome } from '../../protocol/envelope.js';
import { invalid } from './params.js';

/** The most JSON that one request may be, as a batch line or an HTTP body. It holds the largest document in base64. */
export const MAX_JSON_BYTES = 48 * 1024 * 1024;
const MAX_BASE64_CONTENT_BYTES = 32 * 1024 * 1024;

/** Each takes far more time and memory to parse than its few bytes. The largest atomic batch has 20 for each request. */
const MAX_JSON_VALUES = 2_000_000;

export function jsonTooLarge(): SheafError {
  return overLimit('the request is over the limit of 48 MiB of JSON', 'json_bytes', MAX_JSON_BYTES);
}

export const JSON_LIMIT: SizeLimit = { bytes: MAX_JSON_BYTES, error: jsonTooLarge };

export function parseJson(bytes: Uint8Array): unknown {
  if (!isUtf8(bytes)) throw usage('the request is not JSON in UTF-8');
  try {
    return JSON.parse(
      asBuffer(bytes)
        .toString()
        .replace(/^\ufeff/, ''),
    );
  } catch (error) {
    throw usage(`the request is not JSON in UTF-8: ${messageOf(error)}`);
  }
}

export function isBlankLine(line: Buffer): boolean {
  return line.length < 4096 && line[0] !== OPEN_OBJECT && line.toString().trim() === '';
}

/** Like `parseJson`, for what a caller sends. */
export function parseJsonRequest(bytes: Uint8Array): unknown {
  if (bytes.length > MAX_JSON_VALUES && hasTooManyValues(asBuffer(bytes)))
    throw overLimit('the request is over the limit of 2,000,000 JSON values', 'json_values', MAX_JSON_VALUES);
  return parseJson(bytes);
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, OPEN_OBJECT] = Buffer.from('"\\,[{');

function hasTooManyValues(json: Buffer): boolean {
  let values = 0;
  let inText = false;
  for (let at = 0; at < json.length && values <= MAX_JSON_VALUES; at++) {
    const byte = json[at];
    if (byte === QUOTE) inText = !inText;
    else if (byte === BACKSLASH) at++;
    else if (!inText && (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT)) values++;
  }
  return values > MAX_JSON_VALUES;
}

/** JSON carries `content` as `content_base64`: in a request itself, in each of its files, and in each of its requests. */
export function fromJson(given: Record<string, unknown>): Record<string, unknown> {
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
  if (encoded === null) return rest;
  if ((rest.content ?? null) !== null) throw usage('content and content_base64 cannot be used together');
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
  if ('size_bytes' in outcome.result && Number(outcome.result.size_bytes) > MAX_BASE64_CONTENT_BYTES) {
    // Starting the stream and leaving it is what frees a connection behind it.
    for await (const chunk of outcome.content) if (chunk) break;
    throw overLimit(
      'the object is over the limit of 32 MiB for content in JSON; read it as a stream',
      'base64_bytes',
      MAX_BASE64_CONTENT_BYTES,
    );
  }
  const content_base64 = (await collect(outcome.content)).toString('base64');
  return { ...outcome, content: undefined, result: { ...outcome.result, content_base64 } };
}
