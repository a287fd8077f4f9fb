import { usage } from '../../base/errors.js';
import { splitSections } from '../../document/header/sections.js';
import {
  fileName,
  idOf,
  isDocumentKey,
  keyOfId,
  nameOf,
  parseFolder,
  parseKey,
  sameObject,
} from '../../document/keys.js';
import { drawGraph } from '../../document/links/graph.js';
import { linksFrom } from '../../document/links/link.js';
import { isReached } from '../../document/links/resolver.js';
import { formatLink } from '../../document/links/spelling.js';
import { readProse } from '../../document/markdown/prose.js';
import { typeByExtension } from '../../document/media-type.js';
import { patchDocument } from '../../document/patch.js';
import { decodeDocument, lineEnding } from '../../document/text.js';
import { documentRows } from '../../store/queries/documents.js';
import { linkResolver } from '../../store/queries/keys.js';
import { countLinks, findLinks, type LinkEnd, type ResolvedLink } from '../../store/queries/links.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import { stageText } from '../core/headers.js';
import { lookUp, notFound } from '../core/lookup.js';
import { defineRead, defineWrite } from '../core/operation.js';
import { cursorFor, cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { choice, id, key, line, parsedLine, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { storeDocument } from '../documents/write.js';

/** A name that is not stored yet is a blob's key if it has the extension of a known kind of file, and otherwise an id. */
async function findTarget(transaction: Transaction, name: string): Promise<{ key: string; exists: boolean }> {
  const asDocument = keyOfId(name);
  const head = (await transaction.head(asDocument)) ?? (await transaction.head(name));
  if (head) return { key: head.key, exists: true };
  return { key: typeByExtension(name) === undefined ? parseKey(asDocument) : name, exists: false };
}

export const linkAdd = defineWrite({
  summary: 'Append a Markdown link to a document, unless it has that link',
  role: 'writer',
  params: {
    from: required(id('The document that gets the link')),
    to: required(key("A document's id, or a blob's key; it need not exist yet")),
    text: line("The link's text; by default the target's id"),
    ...EXPECTATIONS,
  },
  source: () => 'relink',
  async run(input, context) {
    const { transaction, caller, warn } = context;
    const { from, to } = input;
    const head = await transaction.head(from);
    await checkExpectations(transaction, from, head, input);
    if (!head) throw await notFound(transaction, caller, from);
    const { key: target, exists } = await findTarget(transaction, to);
    if (!inScope(caller, target)) throw outOfScope(caller);
    if (!exists) {
      const kind = isDocumentKey(target) ? '' : `, and is taken for a blob; ${target}.md would be a document`;
      warn({ code: 'UNRESOLVED_LINK', message: `${nameOf(target)} does not exist yet${kind}` });
    }
    const resolver = linkResolver(transaction, caller.scope);
    const label = input.text?.replace(/\s+/g, ' ');
    const linked = async (text: string) => {
      const links = Array.from(linksFrom(from, readProse(splitSections(text).body).links), (link) => ({
        ...link,
        source: from,
      }));
      const alike = links.filter((link) => label === undefined || link.text === label);
      await resolver.load(alike);
      return alike.some((link) => sameObject(resolver.reach(link)?.to ?? '', target));
    };
    let text = decodeDocument(await transaction.bytes(head));
    if (!(await linked(text))) {
      const gap = /(?:^|\n\r?\n)$/.test(splitSections(text).body.slice(-3)) ? '' : lineEnding(text);
      text = patchDocument(text, { append: `${gap}${formatLink(from, target, input.text ?? nameOf(target))}\n` }).text;
      if (!(await linked(text)))
        throw usage(`${idOf(from)} ends inside a code block or an HTML block, where a link would not count`);
    }
    const { version, revision, changed } = await storeDocument(context, from, head, {
      content: await stageText(context.staging, text),
    });
    return { from: idOf(from), to: nameOf(target), version, revision, changed };
  },
});

/** Rows for a receipt. They have a column for the field only where one of the links is in a header. */
function withTexts<Ends>(
  links: readonly ResolvedLink[],
  endsOf: (link: ResolvedLink) => Ends,
): (Ends & { text: string; field?: string | null })[] {
  const hasFields = links.some(({ field }) => field !== null);
  return links.map((link) => ({ ...endsOf(link), text: link.text, ...(hasFields && { field: link.field }) }));
}

export const linkShow = defineRead({
  summary: 'Show what a document links to, and what links to it',
  role: 'reader',
  params: { id: required(id("The document's id")), ...PAGING },
  async run(input, context) {
    const { snapshot, caller } = context;
    const { key } = await lookUp(context, input.id, {});
    const [offset] = placeOf<[number]>(input, 0);
    const size = pageSize(input);
    const side = async (end: 'from' | 'to') => {
      const selection = { [end]: { keys: [key] }, scope: caller.scope };
      const rows = await findLinks(snapshot, selection, { offset, limit: size, checked: end === 'from' });
      const isWhole = offset === 0 && rows.length < size;
      return { rows, count: isWhole ? rows.length : await countLinks(snapshot, selection) };
    };
    const [outbound, backlinks] = await Promise.all([side('from'), side('to')]);
    return {
      id: idOf(key),
      outbound_count: outbound.count,
      outbound: withTexts(outbound.rows, ({ to }) => ({ to })),
      backlink_count: backlinks.count,
      backlinks: withTexts(backlinks.rows, ({ from }) => ({ from })),
      unresolved: [...new Set(outbound.rows.filter(({ reach }) => !isReached(reach)).map(({ to }) => to))],
      next_cursor: offset + size < Math.max(outbound.count, backlinks.count) ? cursorFor(offset + size) : undefined,
    };
  },
});

const end = (about: string) =>
  parsedLine(about, (value): LinkEnd => {
    if (value.endsWith('/')) return { prefix: parseFolder(value) };
    const name = parseKey(value);
    return { keys: [name, keyOfId(name)] };
  });

export const linkList = defineRead({
  summary: 'List links, or draw them as a graph',
  role: 'reader',
  params: {
    from: end('Only links from this id, or from under this prefix/'),
    to: end('Only links to this id or key, or to under this prefix/'),
    format: choice('Also draw the links, in graph; a drawing has them all unless there is a limit', ['mermaid', 'dot']),
    ...PAGING,
  },
  scans: true,
  async run(input, { snapshot, caller }) {
    const [from, ordinal] = placeOf<[string, number]>(input, '', 0);
    const size = pageSize(input.format ? { limit: 0, ...input } : input);
    const selection = { from: input.from, to: input.to, scope: caller.scope };
    const found = await findLinks(snapshot, selection, { after: { from, ordinal }, limit: size + 1 });
    const { rows, next_cursor } = cutPage(found, size, (last) => [last.from, last.ordinal]);
    const edges = withTexts(rows, ({ from, to }) => ({ from, to }));
    const drawn = input.format ? [...new Set(edges.flatMap(({ from, to }) => [from, to]))] : [];
    // A file's name says less than the id that it ends.
    const titled = (await documentRows(snapshot, drawn)).filter(({ key, title }) => title !== fileName(key));
    const titles = new Map(titled.map((row) => [row.id, row.title]));
    const graph = input.format && drawGraph(input.format, edges, titles);
    return { count: await countLinks(snapshot, selection), edges, graph, next_cursor };
  },
});
