import { collect, versionOf } from '../base/digest.js';
import { isFields } from '../document/header/fields.js';
import { bytesOf } from '../operations/core/byte-params.js';
import { jsonTooLarge, MAX_JSON_BYTES } from '../operations/core/json-forms.js';
import { DIGEST_HEADER, framedContent, framedFiles, frameLine, FRAMES_TYPE } from '../wire/frames.js';
import type { Body } from './http.js';

/** Bytes up to this size travel whole, so that a call which fails part-way can be repeated. */
export const WHOLE_BYTES = 2 * 1024 * 1024;

export interface RequestBody {
  headers: Record<string, string>;
  /** A buffer can be sent again; a stream cannot. */
  body: Body;
}

/** An operation's input as JSON or, where it has bytes of its own, as frames. */
export async function encodeRequest({ content, files, ...input }: Record<string, unknown>): Promise<RequestBody> {
  const requests = input.requests as unknown[] | undefined;
  const json = frameLine({ ...input, requests: requests && (await allInBase64(requests)) });
  if (json.length > MAX_JSON_BYTES) throw jsonTooLarge();
  const frames = files
    ? framedFiles(json, files as AsyncIterable<unknown>)
    : (content ?? null) !== null && framedContent(json, content);
  return {
    headers: { 'content-type': frames ? FRAMES_TYPE : 'application/json', [DIGEST_HEADER]: versionOf(json) },
    body: frames ? await wholeIfSmall(frames) : json,
  };
}

async function wholeIfSmall(chunks: AsyncGenerator<Uint8Array>): Promise<Body> {
  const start: Uint8Array[] = [];
  let size = 0;
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    if ((size += next.value.length) > WHOLE_BYTES) return resumed([...start, next.value], chunks);
    // The source may use a chunk's memory again.
    start.push(Buffer.from(next.value));
  }
  return Buffer.concat(start);
}

async function* resumed(start: Uint8Array[], rest: AsyncGenerator<Uint8Array>): AsyncGenerator<Uint8Array> {
  try {
    yield* start.splice(0);
    yield* rest;
  } finally {
    await rest.return(undefined);
  }
}

/** The requests of an atomic batch, and their files, carry their bytes in base64. */
async function allInBase64(items: Iterable<unknown> | AsyncIterable<unknown>): Promise<unknown[]> {
  const encoded = [];
  for await (const item of items) encoded.push(isFields(item) ? await inBase64(item) : item);
  return encoded;
}

async function inBase64({ content, ...item }: Record<string, unknown>): Promise<object> {
  if (Array.isArray(item.files)) item.files = await allInBase64(item.files);
  if (content === undefined || content === null) return item;
  const source = bytesOf(content, 'content');
  const bytes = await collect(source instanceof Uint8Array ? [source] : source);
  return { ...item, content_base64: bytes.toString('base64') };
}
