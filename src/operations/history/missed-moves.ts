import { unescape } from 'node:querystring';
import { hasCode } from '../../base/errors.js';
import { fileName, foldCase, withoutDocumentEnding } from '../../document/keys.js';
import { Relinker } from '../../document/links/relink.js';
import { type Relocation, withArrivals } from '../../document/links/relocation.js';
import { LinkResolver } from '../../document/links/resolver.js';
import { decodeDocument } from '../../document/text.js';
import { linkResolver, storedKeys } from '../../store/queries/keys.js';
import type { Content } from '../../store/write/staging.js';
import { stageText } from '../core/headers.js';
import type { WriteContext } from '../core/operation.js';
import { refTest } from '../documents/relocate.js';

/** Tells cheaply whether a document may have a link to a key. */
export function mentionTest(document: Buffer): (key: string) => boolean {
  const text = foldCase(unescape(document.toString()).normalize('NFC'));
  return (key) => text.includes(foldCase(withoutDocumentEnding(fileName(key))));
}

/** A document with its links as they would be, had it been there when some objects moved. Its own move comes last. */
export async function afterMissedMoves(
  { transaction, staging, caller: { scope } }: WriteContext,
  key: string,
  content: Content,
  relocations: readonly Relocation[],
): Promise<Content> {
  if (relocations.length === 0) return content;
  try {
    const old = decodeDocument(await transaction.bytes(content));
    let text = old;
    for (const relocation of relocations) {
      const before = new LinkResolver(
        withArrivals(storedKeys(transaction, scope, { key: relocation.to }), [relocation.from]),
      );
      const relinker = new Relinker(relocation, before, linkResolver(transaction, scope), await refTest(transaction));
      ({ text } = await relinker.relink(text, key));
    }
    return text === old ? content : await stageText(staging, text);
  } catch (error) {
    // What cannot be read comes back as it was.
    if (hasCode(error, 'USAGE', 'UNSUPPORTED_MEDIA_TYPE')) return content;
    throw error;
  }
}
