import { hasCode, SheafError } from '../../base/errors.js';
import { findSections } from '../../document/header/sections.js';
import { idOf, keyOfId, sameObject } from '../../document/keys.js';
import { resolveLinks, retargetLinks } from '../../document/markdown/links.js';
import { type MarkdownLink, readLinks } from '../../document/markdown/parser.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { indexText } from '../../document/search/words.js';
import { decodeDocument } from '../../document/text.js';
import { documentsLinkingTo } from '../../store/queries/links.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { notFound } from '../core/lookup.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { id, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS, readCommand } from '../core/preconditions.js';
import { stageText } from './write.js';

export const docMove = defineWrite({
  summary: 'Rename a document, and rewrite the links to it and its own relative links',
  role: 'writer',
  destructive: true,
  params: { id: required(id("The document's id")), new_id: required(id('Its new id')), ...EXPECTATIONS },
  source: () => 'store',
  async run(input, context) {
    const { transaction, caller } = context;
    const { new_id: newKey } = input;
    const head = await transaction.head(input.id);
    await checkExpectations(transaction, input.id, head, input);
    if (!head) throw await notFound(transaction, caller, input.id);
    const receipt = ({ version, revision }: Head, rewritten: string[], changed: boolean) => ({
      doc: 'moved' as const,
      id: idOf(newKey),
      from: idOf(head.key),
      to: idOf(newKey),
      version,
      revision,
      changed,
      rewritten,
    });
    if (sameObject(head.key, newKey)) return receipt(head, [], false);
    const taken = await transaction.head(newKey);
    if (taken) {
      throw new SheafError('ALREADY_EXISTS', `${idOf(newKey)} already exists`, {
        details: { expected: null, actual: taken.version },
        help: readCommand(newKey),
      });
    }
    const sources = await documentsLinkingTo(transaction, head.key, caller.scope);
    const relocate = (key: string) => (sameObject(key, head.key) ? newKey : key);
    const content = await withLinksRetargeted(context, head, newKey, relocate);
    const moved = await transaction.move(head, newKey, content);
    const rewritten = [];
    for (const source of sources) {
      const other = await transaction.head(keyOfId(source));
      if (!other) continue;
      const relinked = await withLinksRetargeted(context, other, other.key, relocate);
      if ((await transaction.put(other.key, relinked, DOCUMENT_TYPE)) !== other) rewritten.push(source);
    }
    return receipt(moved, rewritten, true);
  },
});

async function withLinksRetargeted(
  context: WriteContext,
  head: Head,
  newKey: string,
  relocate: (key: string) => string,
): Promise<Content> {
  let text;
  try {
    text = decodeDocument(await context.transaction.bytes(head));
  } catch (error) {
    // What is not text, or is past the limit, has no links.
    if (hasCode(error, 'USAGE', 'UNSUPPORTED_MEDIA_TYPE')) return head;
    throw error;
  }
  const body = findSections(text)?.body ?? text;
  const rewritten = retargetLinks(body, head.key, newKey, relocate);
  const targetsOf = (key: string, links: readonly MarkdownLink[], map = (target: string) => target) =>
    [...new Set(Array.from(resolveLinks(key, links), ({ target }) => map(target)))].join('\n');
  const oldLinks = readLinks(body);
  const wanted = targetsOf(head.key, oldLinks, relocate);
  const links = rewritten === body ? oldLinks : readLinks(rewritten);
  if (targetsOf(newKey, links) !== wanted) {
    context.warn({
      code: 'LINK_NOT_REWRITTEN',
      message: `${idOf(newKey)} has a link in a form that could not be rewritten`,
    });
  }
  if (rewritten === body) return head;
  const content = await stageText(context.staging, text.slice(0, text.length - body.length) + rewritten);
  return { ...content, reading: { body: { links, words: indexText(rewritten) } } };
}
