import { asChunks, collect, wholeIfSmall } from '../base/bytes.js';
import { versionOf } from '../base/digest.js';
import { isFields } from '../document/header/fields.js';
import { bytesOf, isIterable } from '../operations/core/byte-params.js';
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
  const { requests } = input;
  const json = frameLine({ ...input, requests: Array.isArray(requests) ? await allInBase64(requests) : undefined });
  if (json.length > MAX_JSON_BYTES) throw jsonTooLarge();
  let frames;
  if (isIterable(files)) frames = framedFiles(json, files);
  else if (content !== undefined && content !== null) frames = framedContent(json, content);
  return {
    headers: { 'content-type': frames ? FRAMES_TYPE : 'application/json', [DIGEST_HEADER]: versionOf(json) },
    body: frames ? await wholeIfSmall(frames, WHOLE_BYTES) : json,
  };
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
  const bytes = await collect(asChunks(bytesOf(content, 'content')));
  return { ...item, content_base64: bytes.toString('base64') };
}
