import { SheafError, usage } from '../../base/errors.js';
import { isDocumentKey } from '../../document/keys.js';
import { defaultType, isMediaType } from '../../document/media-type.js';
import type { PastState } from '../../store/queries/history.js';
import { blobsAfter, countBlobs } from '../../store/queries/objects.js';
import { bytes } from '../core/byte-params.js';
import { LOOKUP, lookUp } from '../core/lookup.js';
import { defineRead, defineWrite } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { checkVersion, invalid, key, line, parsedLine, prefix, required } from '../core/params.js';
import {
  allowEmpty,
  checkMayReplace,
  checkMerge,
  editedContent,
  emptyInput,
  force,
  MERGING,
} from '../core/preconditions.js';
import { strict } from '../documents/write.js';

export const docKey = required(key("The object's key; one that ends in .md, .markdown or .mdx is a document"));

export function describe({ key, version, revision, content_type }: PastState, size: number) {
  return {
    route: isDocumentKey(key) ? ('doc' as const) : ('blob' as const),
    key,
    version,
    revision,
    size_bytes: size,
    content_type,
  };
}

export const promote = defineWrite({
  summary: 'Store bytes, exactly as they are, under a key',
  role: 'writer',
  destructive: true,
  params: {
    doc_key: docKey,
    content: required(bytes('The bytes')),
    content_type: parsedLine("A blob's media type; by default the one it has, or its extension's", (value, name) => {
      if (!isMediaType(value)) throw invalid(name, 'a media type such as image/png');
      return value;
    }),
    sha256: parsedLine('Refuse the bytes unless they have this digest', (value, name) =>
      checkVersion(`sha256:${value.replace(/^sha256:/, '').toLowerCase()}`, name),
    ),
    intent: line('With a request id: what makes two calls the same request, where a repeat may compute other bytes'),
    allow_empty: allowEmpty,
    strict,
    ...MERGING,
    force,
  },
  check(input) {
    checkMerge(input);
    if (input.merge && !isDocumentKey(input.doc_key)) throw usage('blobs do not merge');
    if (input.content_type !== undefined && isDocumentKey(input.doc_key)) {
      throw new SheafError(
        'UNSUPPORTED_MEDIA_TYPE',
        'a key that ends in .md, .markdown or .mdx is always Markdown; drop --content-type, or choose another key',
      );
    }
  },
  async prepare({ doc_key: key, content, merge }, staging) {
    // A merge may give another body.
    if (isDocumentKey(key)) await staging.readAhead(content, { withBody: !merge });
  },
  async run(input, context) {
    const { transaction } = context;
    const { doc_key: key, content, sha256 = content.version } = input;
    if (sha256 !== content.version) {
      throw new SheafError('INTEGRITY_MISMATCH', 'the bytes do not have the digest that was given', {
        details: { expected: sha256, actual: content.version },
      });
    }
    const before = await transaction.head(key);
    checkMayReplace(key, before, input);
    const edited = await editedContent(context, key, before, input, () => {
      if (content.size === 0 && input.allow_empty === false && before && before.size > 0) throw emptyInput(key);
      return Promise.resolve(content);
    });
    const head = await transaction.put(
      key,
      edited.content,
      input.content_type ?? before?.content_type ?? defaultType(key),
    );
    return {
      promote: 'written' as const,
      ...describe(head, head.size),
      changed: head !== before,
      merged: edited.merged,
    };
  },
});

export const pull = defineRead({
  summary: 'Read the exact bytes of a document or a blob',
  role: 'reader',
  params: { doc_key: docKey, ...LOOKUP },
  async run(input, context) {
    const state = await lookUp(context, input.doc_key, input);
    const { size, chunks } = await context.snapshot.open(state);
    context.attach({ content: chunks });
    return { pull: 'read' as const, ...describe(state, size) };
  },
});

export const blobs = defineRead({
  summary: 'List blobs, by key',
  role: 'reader',
  params: { prefix: prefix('Only keys that start with this text'), ...PAGING },
  scans: true,
  async run(input, { snapshot, caller }) {
    const [after] = placeOf<[string]>(input, '');
    const prefixes = [input.prefix, caller.scope];
    const found = await blobsAfter(snapshot, prefixes, after, pageSize(input) + 1);
    const { rows, next_cursor } = cutPage(found, pageSize(input), (last) => [last.key]);
    return { count: await countBlobs(snapshot, prefixes), blobs: rows, next_cursor };
  },
});
