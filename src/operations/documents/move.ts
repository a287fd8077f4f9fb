import { hasCode, SheafError } from '../../base/errors.js';
import { findSections } from '../../document/header/sections.js';
import { idOf, sameObject } from '../../document/keys.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { decodeDocument } from '../../document/text.js';
import { linkTarget } from '../../store/index/values.js';
import { allOf, fragment, startsWith } from '../../store/queries/fragments.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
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
    const inbound = allOf([
      fragment('target = ? AND source <> ?', linkTarget(head.key), idOf(head.key)),
      ...startsWith('source', caller.scope),
    ]);
    const sources = await transaction.sql.all<{ source: string }>(
      `SELECT DISTINCT source FROM links WHERE ${inbound.text} ORDER BY 1`,
      inbound.parameters,
    );
    const relocate = (key: string) => (sameObject(key, head.key) ? newKey : key);
    const content = await withLinksRetargeted(context, head, newKey, relocate);
    await transaction.remove(head.key, { moved: newKey });
    const moved = await transaction.put(newKey, content, DOCUMENT_TYPE, {
      moved: noteOrigin(transaction, head.key, newKey),
    });
    const rewritten = [];
    for (const { source } of sources) {
      const other = await transaction.head(`${source}.md`);
      if (!other) continue;
      const relinked = await withLinksRetargeted(context, other, other.key, relocate);
      if ((await transaction.put(other.key, relinked, DOCUMENT_TYPE)) !== other) rewritten.push(source);
    }
    return receipt(moved, rewritten, true);
  },
});

/** For each write, the key that each moved document had when it began: an atomic batch may move one several times. */
const ORIGINS = new WeakMap<Transaction, Map<string, string>>();

function noteOrigin(transaction: Transaction, from: string, to: string): string {
  const origins = ORIGINS.get(transaction) ?? new Map<string, string>();
  const origin = origins.get(from) ?? from;
  origins.delete(from);
  ORIGINS.set(transaction, origins.set(to, origin));
  return origin;
}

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
  const { linksOf, retargetLinks } = await import('../../document/markdown/links.js');
  const body = findSections(text)?.body ?? text;
  const rewritten = retargetLinks(body, head.key, newKey, relocate);
  const targets = (links: { target: string }[]) => [...new Set(links.map(({ target }) => target))].join('\n');
  const wanted = linksOf(head.key, body).map(({ target }) => ({ target: relocate(target) }));
  if (targets(linksOf(newKey, rewritten)) !== targets(wanted)) {
    context.warn({
      code: 'LINK_NOT_REWRITTEN',
      message: `${idOf(newKey)} has a link in a form that could not be rewritten`,
    });
  }
  return rewritten === body ? head : stageText(context, text.slice(0, text.length - body.length) + rewritten);
}
