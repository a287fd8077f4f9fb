import { isDeepStrictEqual } from 'node:util';
import { hasCode, usage, type Warning } from '../../base/errors.js';
import { type Claim, CLAIM_PREFIX, claimIn, withClaim } from '../../document/claims.js';
import { MAX_HEADER_BYTES } from '../../document/header/limits.js';
import { findSections } from '../../document/header/sections.js';
import { idOf, isDocumentKey } from '../../document/keys.js';
import { DocumentText } from '../../document/reading.js';
import { decodeDocument, MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { keepReadable } from '../../store/queries/conflicts.js';
import { pastState } from '../../store/queries/history.js';
import type { ContentReference, Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { fieldsOfHead, readHeader, stageText } from '../core/headers.js';
import type { WriteContext } from '../core/operation.js';

/** Spares most documents the parser. Only an escape could spell the field's name without these letters. */
async function claimInContent(transaction: Transaction, content: Content): Promise<Claim | undefined> {
  if (!content.reading?.header) {
    if (content.size > MAX_DOCUMENT_BYTES) return undefined;
    const bytes = await transaction.bytes(content);
    if (!bytes.includes('until') && !/\\[xuU]00|\\x[67]/.test(bytes.toString('latin1', 0, MAX_HEADER_BYTES)))
      return undefined;
  }
  return claimIn((await readHeader(transaction, content)).fields);
}

/** The content, with the claim of the head that it follows in place of any that it has itself. */
export async function keepingClaim(
  { transaction, staging }: Pick<WriteContext, 'transaction' | 'staging'>,
  { key, content, predecessor }: { key: string; content: Content; predecessor: Head | undefined },
  warn: (warning: Warning) => void,
): Promise<Content> {
  if (content.version === predecessor?.version && isDocumentKey(predecessor.key)) return content;
  const mayBeClaimed = predecessor && isDocumentKey(predecessor.key) && transaction.state.has_claims !== 0;
  const standing = mayBeClaimed ? claimIn(await fieldsOfHead(transaction, predecessor)) : undefined;
  const given = await claimInContent(transaction, content);
  if (isDeepStrictEqual(standing, given)) return content;
  try {
    const { text, fields } = withClaim(decodeDocument(await transaction.bytes(content)), standing);
    const what = standing ? `keeps the claim of ${standing.by}` : 'is stored without the claim that came with it';
    if (standing?.id !== given?.id)
      warn({ code: 'CLAIM_KEPT', message: `${idOf(key)} ${what}, since only the claim commands change one` });
    // One that Sheaf did not issue may be the writer's own data.
    if (given && !given.id.startsWith(CLAIM_PREFIX)) await keepReadable(transaction, key, content);
    return await stageText(staging, text, fields);
  } catch (error) {
    if (!hasCode(error, 'USAGE', 'UNSUPPORTED_MEDIA_TYPE')) throw error;
    throw usage(`the claim of ${idOf(key)} cannot be kept in these bytes: ${error.message}`, {
      details: { ...error.details, key, reason: 'claim_not_kept' },
    });
  }
}

/** Whether two versions of a document are the same but for their claims. */
export async function differOnlyInClaim(transaction: Transaction, head: Head, version: string): Promise<boolean> {
  const earlier = isDocumentKey(head.key) ? await pastState(transaction, head.key, version) : undefined;
  if (!earlier) return false;
  const unclaimed = async (state: ContentReference) => {
    const bytes = await transaction.bytes(state);
    const text = decodeDocument(bytes);
    return claimIn(new DocumentText(bytes).readHeader().fields) ? withClaim(text, undefined).text : text;
  };
  try {
    return (await unclaimed(earlier)) === (await unclaimed(head));
  } catch (error) {
    if (hasCode(error, 'USAGE', 'UNSUPPORTED_MEDIA_TYPE')) return false;
    throw error;
  }
}

/** Whether a document whose header holds its claim alone had fences before it was claimed. */
export async function hadEmptyFences(transaction: Transaction, head: Head): Promise<boolean> {
  if (Object.keys(await fieldsOfHead(transaction, head)).length > 1) return false;
  for (let { revision } = head; ;) {
    const earlier = await pastState(transaction, head.key, revision - 1);
    if (!earlier) return false;
    const bytes = await transaction.bytes(earlier);
    if (!claimIn(new DocumentText(bytes).readHeader().fields)) return Boolean(findSections(bytes.toString())?.open);
    ({ revision } = earlier);
  }
}
