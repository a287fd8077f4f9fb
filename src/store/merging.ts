import { MAX_DOCUMENT_BYTES } from '../document/text.js';
import { sizeOf } from './queries/history.js';
import type { Readable, Snapshot } from './snapshot.js';
import type { Content, Staging } from './write/staging.js';

/** The three-way merge of a document's versions, for sync and for `--merge` alike. */
export async function mergeVersions(
  snapshot: Snapshot,
  staging: Staging,
  base: Readable,
  ours: Content,
  theirs: Content,
): Promise<{ content: Content } | { conflicts: string[] }> {
  const baseSize = await sizeOf(snapshot.sql, base.version);
  if (baseSize === undefined) return { conflicts: ['the common version is no longer stored'] };
  if (Math.max(baseSize, ours.size, theirs.size) > MAX_DOCUMENT_BYTES)
    return { conflicts: ['a version is over the size limit'] };
  const { mergeDocuments } = await import('../document/merge/document.js');
  const merged = mergeDocuments({
    base: await snapshot.bytes(base),
    ours: await snapshot.bytes(ours),
    theirs: await snapshot.bytes(theirs),
  });
  if ('conflicts' in merged) return merged;
  const bytes = Buffer.from(merged.text);
  return bytes.length > MAX_DOCUMENT_BYTES
    ? { conflicts: ['the result is over the size limit'] }
    : { content: await staging.add(bytes) };
}
