import { usage } from '../../base/errors.js';
import { splitSections } from '../../document/header/sections.js';
import { idOf, isDocumentKey, keyOfId, nameOf, parseFolder, parseKey, sameObject } from '../../document/keys.js';
import { drawGraph } from '../../document/markdown/graph.js';
import { formatLink, linksOf } from '../../document/markdown/links.js';
import { typeByExtension } from '../../document/media-type.js';
import { patchDocument } from '../../document/patch.js';
import { decodeDocument, lineEnding } from '../../document/text.js';
import { documentRows } from '../../store/queries/documents.js';
import { countLinks, findCheckedLinks, findLinks, type LinkEnd } from '../../store/queries/links.js';
import type { Transaction } from '../../store/write/transaction.js';
import { inScope, outOfScope } from '../core/caller.js';
import { lookUp, notFound } from '../core/lookup.js';
import { defineRead, defineWrite } from '../core/operation.js';
import { cursorFor, cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { choice, id, key, line, parsedLine, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { stageText, storeDocument } from '../documents/write.js';

/** A name that is not stored yet is a blob's key if it has the extension of a known kind of file, and otherwise an id. */
async function findTarget(transaction: Transaction, name: string): Promise<{ key: string; exists: boolean }> {
  const asDocument = keyOfId(name);
  const head = (await transaction.head(asDocument)) ?? (await transaction.head(name));
  if (head) return { key: head.key, exists: true };
  return { key: typeByExtension(name) === undefined ? parseKey(asDocument) : name, exists: false };
}

export const linkAdd = defineWrite({
  summary: 'Append a Markdown link to a document, unless it has one to that target',
  role: 'writer',
  params: {
    from: required(id('The document that gets the link')),
    to: required(key("A document's id, or a blob's key; it need not exist yet")),
    text: line("The link's text; by default the target's id"),
    ...EXPECTATIONS,
  },
  source: () => 'store',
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
    const linked = (text: string) =>
      linksOf(from, splitSections(text).body).some((link) => sameObject(link.target, target));
    let text = decodeDocument(await transaction.bytes(head));
    if (!linked(text)) {
      const gap = /(?:^|\n\r?\n)$/.test(splitSections(text).body.slice(-3)) ? '' : lineEnding(text);
      text = patchDocument(text, { append: `${gap}${formatLink(from, target, input.text ?? nameOf(target))}\n` }).text;
      if (!linked(text))
        throw usage(`${idOf(from)} ends inside a code block or an HTML block, where a link would not count`);
    }
    const { version, revision, changed } = await storeDocument(context, from, head, {
      content: await stageText(context.staging, text),
    });
    return { from: idOf(from), to: nameOf(target), version, revision, changed };
  },
});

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
      const rows = await findCheckedLinks(snapshot, selection, { offset, limit: size });
      const isWhole = offset === 0 && rows.length < size;
      return { rows, count: isWhole ? rows.length : await countLinks(snapshot, selection) };
    };
    const [outbound, backlinks] = await Promise.all([side('from'), side('to')]);
    return {
      id: idOf(key),
      outbound_count: outbound.count,
      outbound: outbound.rows.map(({ target, text }) => ({ to: target, text })),
      backlink_count: backlinks.count,
      backlinks: backlinks.rows.map(({ source, text }) => ({ from: source, text })),
      unresolved: [...new Set(outbound.rows.filter(({ unresolved }) => unresolved).map(({ target }) => target))],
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
    const [source, ordinal] = placeOf<[string, number]>(input, '', 0);
    const size = pageSize(input.format ? { limit: 0, ...input } : input);
    const selection = { from: input.from, to: input.to, scope: caller.scope };
    const found = await findLinks(snapshot, selection, { after: { source, ordinal }, limit: size + 1 });
    const { rows, next_cursor } = cutPage(found, size, (last) => [last.source, last.ordinal]);
    const edges = rows.map((row) => ({ from: row.source, to: row.target, text: row.text }));
    const drawn = input.format ? [...new Set(edges.flatMap(({ from, to }) => [from, to]))] : [];
    const titles = new Map((await documentRows(snapshot, drawn)).map((row) => [row.id, row.title]));
    const graph = input.format && drawGraph(input.format, edges, titles);
    return { count: await countLinks(snapshot, selection), edges, graph, next_cursor };
  },
});
