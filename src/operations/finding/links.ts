import { usage } from '../../base/errors.js';
import { splitSections } from '../../document/header/sections.js';
import { idOf, isDocumentKey, nameOf, parseFolder, parseId, parseKey, sameObject } from '../../document/keys.js';
import { drawGraph } from '../../document/markdown/graph.js';
import { decodeDocument, lineEnding } from '../../document/text.js';
import type { Fragment } from '../../store/backend.js';
import { linkTarget } from '../../store/index/values.js';
import { allOf, countOf, fragment, startsWith } from '../../store/queries/fragments.js';
import { type Caller, inScope, outOfScope } from '../core/caller.js';
import { lookUp, notFound } from '../core/lookup.js';
import { defineRead, defineWrite } from '../core/operation.js';
import { cursorFor, cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { choice, id, key, line, required } from '../core/params.js';
import { checkExpectations, EXPECTATIONS } from '../core/preconditions.js';
import { stageText, storeDocument } from '../documents/write.js';
import { documentRows } from './listing.js';

/** A condition on `links`. A link to a folder resolves if the folder holds anything. */
export const UNRESOLVED = fragment(
  `CASE WHEN target LIKE '%.md' THEN NOT EXISTS (SELECT 1 FROM documents WHERE id = substr(target, 1, length(target) - 3))
   ELSE NOT EXISTS (SELECT 1 FROM heads WHERE key = target)
     AND NOT EXISTS (SELECT 1 FROM heads WHERE key > rtrim(target, '/') || '/' AND key < rtrim(target, '/') || '0') END`,
);

/** A caller with a scope sees a link only if both its ends are within it. */
export function visibleLinks({ scope }: Caller): Fragment[] {
  return [...startsWith('source', scope), ...startsWith('target', scope)];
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
  async run(input, context) {
    const { transaction, caller, warn } = context;
    const { from, to } = input;
    const head = await transaction.head(from);
    await checkExpectations(transaction, from, head, input);
    if (!head) throw await notFound(transaction, caller, from);
    const existing = (await transaction.head(parseId(to))) ?? (await transaction.head(to));
    const target = existing?.key ?? parseId(to);
    if (!inScope(caller, target)) throw outOfScope(caller);
    if (!existing) warn({ code: 'UNRESOLVED_LINK', message: `${nameOf(target)} does not exist yet` });
    const { formatLink, linksOf } = await import('../../document/markdown/links.js');
    const linked = (text: string) =>
      linksOf(from, splitSections(text).body).some((link) => sameObject(link.target, target));
    let text = decodeDocument(await transaction.bytes(head));
    if (!linked(text)) {
      const { patchDocument } = await import('../../document/patch.js');
      const gap = /(?:^|\n\r?\n)$/.test(splitSections(text).body.slice(-3)) ? '' : lineEnding(text);
      text = patchDocument(text, { append: `${gap}${formatLink(from, target, input.text ?? nameOf(target))}\n` });
      if (!linked(text))
        throw usage(`${idOf(from)} ends inside a code block or an HTML block, where a link would not count`);
    }
    const { version, revision, changed } = await storeDocument(context, from, head, {
      content: await stageText(context, text),
    });
    return { from: idOf(from), to: nameOf(target), version, revision, changed };
  },
});

export const linkShow = defineRead({
  summary: 'Show what a document links to, and what links to it',
  role: 'reader',
  params: { id: required(id("The document's id")), ...PAGING },
  async run(input, context) {
    const { sql } = context.snapshot;
    const { key } = await lookUp(context, input.id, {});
    const [offset] = placeOf<[number]>(input, 0);
    const size = pageSize(input);
    const side = async <Row>(columns: string, condition: Fragment, order: string) => {
      const { text, parameters } = allOf([condition, ...visibleLinks(context.caller)]);
      const rows = await sql.all<Row>(`SELECT ${columns} FROM links WHERE ${text} ORDER BY ${order} LIMIT ? OFFSET ?`, [
        ...parameters,
        size,
        offset,
      ]);
      return {
        rows,
        count: offset === 0 && rows.length < size ? rows.length : await countOf(sql, `links WHERE ${text}`, parameters),
      };
    };
    const [outbound, backlinks] = await Promise.all([
      side<{ target: string; text: string; unresolved: boolean | number }>(
        `target, text, ${UNRESOLVED.text} AS unresolved`,
        fragment('source = ?', idOf(key)),
        'ordinal',
      ),
      side<{ source: string; text: string }>(
        'source, text',
        fragment('target = ?', linkTarget(key)),
        'source, ordinal',
      ),
    ]);
    return {
      id: idOf(key),
      outbound_count: outbound.count,
      outbound: outbound.rows.map(({ target, text }) => ({ to: nameOf(target), text })),
      backlink_count: backlinks.count,
      backlinks: backlinks.rows.map(({ source, text }) => ({ from: source, text })),
      unresolved: [
        ...new Set(outbound.rows.filter(({ unresolved }) => unresolved).map(({ target }) => nameOf(target))),
      ],
      next_cursor: offset + size < Math.max(outbound.count, backlinks.count) ? cursorFor(offset + size) : undefined,
    };
  },
});

const end = (about: string) => line(about, (value) => (value.endsWith('/') ? parseFolder(value) : parseKey(value)));

function endCondition(column: 'source' | 'target', name: string | undefined): Fragment[] {
  if (!name || name.endsWith('/')) return startsWith(column, name);
  const id = isDocumentKey(name) ? idOf(name) : name;
  return [column === 'source' ? fragment('source = ?', id) : fragment('target IN ?', [`${id}.md`, name])];
}

export const linkList = defineRead({
  summary: 'List links, or draw them as a graph',
  role: 'reader',
  params: {
    from: end('Only links from this id, or from under this prefix/'),
    to: end('Only links to this id or key, or to under this prefix/'),
    format: choice('Also draw the links, in graph; a drawing has them all unless there is a limit', ['mermaid', 'dot']),
    ...PAGING,
  },
  async run(input, { snapshot: { sql }, caller }) {
    const [afterSource, afterOrdinal] = placeOf<[string, number]>(input, '', 0);
    const size = pageSize(input.format ? { limit: 0, ...input } : input);
    const { text, parameters } = allOf([
      ...endCondition('source', input.from),
      ...endCondition('target', input.to),
      ...visibleLinks(caller),
    ]);
    const found = await sql.all<{ source: string; ordinal: number; target: string; text: string }>(
      `SELECT * FROM links WHERE ${text} AND (source, ordinal) > (?, ?) ORDER BY source, ordinal LIMIT ?`,
      [...parameters, afterSource, afterOrdinal, size + 1],
    );
    const { rows, next_cursor } = cutPage(found, size, ({ source, ordinal }) => [source, ordinal]);
    const edges = rows.map((row) => ({ from: row.source, to: nameOf(row.target), text: row.text }));
    const documents = input.format
      ? await documentRows(sql, [...new Set(edges.flatMap(({ from, to }) => [from, to]))])
      : [];
    const graph = input.format && drawGraph(input.format, edges, new Map(documents.map((row) => [row.id, row.title])));
    return { count: await countOf(sql, `links WHERE ${text}`, parameters), edges, graph, next_cursor };
  },
});
