import type { Chunks } from '../../base/bytes.js';
import { isFields } from '../../document/header/fields.js';
import { isDocumentKey } from '../../document/keys.js';
import { DOCUMENT_LIMIT } from '../../document/text.js';
import type { Content, Staging } from '../../store/write/staging.js';
import { checkLine, invalid, type Param, param } from './params.js';

/** Bytes, text to be stored as UTF-8, or a stream such as a Node `Readable`. */
export type Source = Uint8Array | string | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export interface SourceFile {
  path: string;
  content: Source;
}

export interface StagedFile {
  path: string;
  content: Content;
}

/** An input that may still be arriving. `stage` takes it in, before any lock is held. */
export interface Arriving<Staged> {
  stage(staging: Staging, input: Record<string, unknown>): Promise<Staged>;
}

export type Staged<Input> = {
  [Name in keyof Input]: NonNullable<Input[Name]> extends Arriving<infer Result> ? Result : Input[Name];
};

export function isIterable(value: unknown): value is Iterable<unknown> | AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value);
}

export function bytesOf(source: unknown, name: string): Uint8Array | Chunks {
  if (source instanceof Uint8Array) return source;
  if (typeof source === 'string' && source.isWellFormed()) return Buffer.from(source);
  if (!isIterable(source)) throw invalid(name, 'bytes, valid Unicode text or a stream of bytes');
  return (async function* () {
    for await (const chunk of source) {
      if (!(chunk instanceof Uint8Array)) throw invalid(name, 'a stream of bytes, not of text or objects');
      yield chunk;
    }
  })();
}

/** The bytes for the key that the input names as `doc_key`. A document past its limit is refused as it arrives. */
export const bytes = (about: string): Param<Source, Arriving<Content>, false> =>
  param('bytes', about, (value, name) => {
    const source = bytesOf(value, name);
    return {
      stage: (staging, { doc_key: key }) =>
        staging.add(source, isDocumentKey(String(key)) ? DOCUMENT_LIMIT : undefined),
    };
  });

export const files = (
  about: string,
): Param<Iterable<SourceFile> | AsyncIterable<SourceFile>, Arriving<StagedFile[]>, false> =>
  param('files', about, (value, name) => {
    if (!isIterable(value)) throw invalid(name, 'a list of files');
    return {
      async stage(staging) {
        const staged: StagedFile[] = [];
        for await (const file of value) {
          if (!isFields(file)) throw invalid(name, 'a list of objects with a path and content');
          staged.push({
            path: checkLine(file.path, 'path'),
            content: await staging.add(bytesOf(file.content, 'content')),
          });
        }
        return staged;
      },
    };
  });
