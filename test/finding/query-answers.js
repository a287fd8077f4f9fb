// What queries must answer, worked out from the stored bytes with no help from Sheaf's code or its indexes.
import { deepStrictEqual } from 'node:assert';
import { posix } from 'node:path';
import { parse } from 'yaml';

export const IDS = ['a', 'b', 'B', 'index', 'n/a', 'n/c', 'n/deep/d', 'n-x', 'é'];
export const KEYS = [...IDS.map((id) => `${id}.md`), 'n/pic.png'];
/** Each spelling, with its instant and the day on which it was written. */
export const DATES = {
  '1999-12-31': ['1999-12-31T00:00Z', '1999-12-31'],
  '2000-01-01T00:30:00+01:00': ['1999-12-31T23:30Z', '2000-01-01'],
  '2000-01-01': ['2000-01-01T00:00Z', '2000-01-01'],
  '1999-12-31 21:15:00 -0500': ['2000-01-01T02:15Z', '1999-12-31'],
  '2 Jan 2000': ['2000-01-02T00:00Z', '2000-01-02'],
  '2999-01-01': ['2999-01-01T00:00Z', '2999-01-01'],
};
export const TAGS = { red: ['red'], '[red, Blue]': ['red', 'Blue'], 'blue, red/dark': ['blue', 'red/dark'], '[]': [] };

const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const plain = (text) => text.toLowerCase().replace(/[èé]/g, 'e');
const naturally = (a, b) =>
  byBytes(...[a, b].map((text) => plain(text).replace(/\d+/g, (digits) => digits.padStart(9, '0'))));
const instantOf = (date) => Date.parse(DATES[date][0]);

function readPage(key, version, text, { timestamp, actor }) {
  const [, header, body] = /^---\n(.*?)^---\n(.*)/ms.exec(text);
  const fields = parse(header.replace('x: [\n', ''), { schema: 'failsafe' }) ?? {};
  const links = [...body.matchAll(/\[(\w+)\]\((.*)\)/g)].map(([, text, path]) => ({
    target: posix.join(path.startsWith('/') ? '.' : posix.dirname(key), path),
    text,
  }));
  const id = key.slice(0, -3);
  const headerTags = TAGS[/^tags: (.*)/m.exec(header)?.[1]] ?? [];
  const tags = [...headerTags, ...(body.match(/(?<=#)[\w/]+/g) ?? [])].map(plain);
  const title = fields.title ?? posix.basename(id);
  const values = { ...fields, id, title, '@updated': timestamp, '@actor': actor };
  return { id, version, broken: header.includes('x: ['), fields, values, headerTags, tags, body, links };
}

/** Reads every key that may exist, with no help from an index. */
async function scan(bundle) {
  const [pages, keys] = [[], []];
  for (const key of KEYS) {
    const { result, error } = await bundle.envelope('pull', { doc_key: key });
    if (error?.code === 'NOT_FOUND') continue;
    keys.push(key);
    const text = Buffer.from(result.content_base64, 'base64').toString();
    if (key.endsWith('.md')) {
      const [last] = (await bundle.call('history', { doc_key: key, limit: 1 })).versions;
      pages.push(readPage(key, result.version, text, last));
    }
  }
  return { pages: pages.sort((a, b) => byBytes(a.id, b.id)), keys };
}

function gapTo(bound, field, value) {
  if (field === 'size') return Number(value) - Number(bound);
  return bound.includes(':') ? instantOf(value) - instantOf(bound) : byBytes(DATES[value][1], DATES[bound][1]);
}

function meets(page, [field, operator, bound]) {
  const value = page.values[field];
  if (operator === 'has') return field === 'tags' ? page.headerTags.length > 0 : field in page.fields;
  if (operator === 'lacks' || operator === '!=') return !meets(page, [field, operator === '!=' ? '=' : 'has', bound]);
  if (field === 'tags') return page.headerTags.includes(bound);
  if (value === undefined) return false;
  if (operator === '~') return plain(value).includes(plain(bound));
  if (operator === '=' && field !== 'stale_after') return value === bound;
  const gap = gapTo(bound, field, value);
  return { '=': gap === 0, '<': gap < 0, '<=': gap <= 0, '>': gap > 0, '>=': gap >= 0 }[operator];
}

function passes(page, { prefix, type, tag, where }) {
  const tagged = tag.every((wanted) => page.tags.some((own) => `${own}/`.startsWith(`${plain(wanted)}/`)));
  const typed = type === undefined || page.fields.type === type;
  return page.id.startsWith(prefix) && typed && tagged && where.every((condition) => meets(page, condition));
}

function filtersOf({ prefix, type, tag, where }) {
  const spell = ([field, operator, value]) =>
    ({ has: field, lacks: `!${field}` })[operator] ?? field + operator + value;
  return { prefix, type, tag, where: where.map(spell) };
}

const ORDERS = {
  size: (a, b) => Number(a) - Number(b),
  stale_after: (a, b) => instantOf(a) - instantOf(b) || byBytes(DATES[a][1], DATES[b][1]),
};

function orderBy(keys, desc) {
  const byKey = (key, a, b) => {
    const field = key.replace('-', '');
    const [x, y] = [a.values[field], b.values[field]];
    if (x === undefined || y === undefined) return Number(x === undefined) - Number(y === undefined);
    return (key.startsWith('-') === desc ? 1 : -1) * (ORDERS[field] ?? naturally)(x, y);
  };
  const byId = (a, b) => (keys.length === 0 && desc ? -1 : 1) * byBytes(a.id, b.id);
  return (a, b) => keys.map((key) => byKey(key, a, b)).find(Boolean) ?? byId(a, b);
}

async function checkList(bundle, passing, question) {
  const { sort, desc } = question;
  const expected = passing
    .toSorted(orderBy(sort, desc))
    .map(({ id, fields, values, version }) => ({ id, type: fields.type ?? null, title: values.title, version }));
  const query = { ...filtersOf(question), sort: sort.join() || undefined, desc, limit: 3 };
  const listed = [];
  let cursor;
  do {
    const { count, docs, next_cursor } = await bundle.call('list', { ...query, cursor });
    deepStrictEqual(count, expected.length);
    listed.push(...docs);
    cursor = next_cursor;
  } while (cursor);
  deepStrictEqual(listed, expected);
}

function tally(lists) {
  const counts = new Map();
  for (const list of lists) for (const item of new Set(list)) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

async function checkCounts(bundle, passing, question) {
  const { group } = question;
  const valuesOf = (page) => (group === 'tags' ? page.headerTags : [page.fields[group] ?? []].flat());
  const { groups } = await bundle.call('list', { ...filtersOf(question), group_by: group });
  deepStrictEqual(
    new Map(groups.map(({ value, count }) => [value, count])),
    tally(passing.map(valuesOf).map((values) => (values.length > 0 ? values : [null]))),
  );
  const { tags } = await bundle.call('tags', filtersOf(question));
  deepStrictEqual(new Map(tags.map(({ tag, count }) => [plain(tag), count])), tally(passing.map((page) => page.tags)));
}

async function checkSearch(bundle, passing, question) {
  const { words, exact } = question;
  const needle = (word) => ` ${plain(word).replaceAll('"', '')} `.replace(/ \*|\* /g, '');
  const loosely = (word) => (/^ferns?$/.test(word) ? [' fern ', ' ferns '] : [needle(word)]);
  const holds = (texts, parts = '') => {
    const text = ` ${plain(texts.join(' | ')).replace(/[\n/(]/g, ' ')} | ${exact ? '' : parts} `;
    return (word) => (exact ? [needle(word)] : loosely(word)).some((each) => text.includes(each));
  };
  const inPage = ({ id, values, body }) =>
    holds([values.title, id, body], /treeFern/.test(values.title + body) ? 'tree fern' : '');
  const expected = passing.filter((page) => words.every(inPage(page))).map(({ id }) => id);
  const {
    count,
    results,
    related = [],
  } = await bundle.call('search', { ...filtersOf(question), words: words.join(' '), exact });
  const found = results.map(({ id }) => id);
  deepStrictEqual([count, found.toSorted(byBytes)], [expected.length, expected]);
  const titled = passing
    .filter(({ id, values }) => words.every(holds([values.title, posix.basename(id)])))
    .map(({ id }) => id);
  deepStrictEqual(found.slice(0, titled.length).sort(byBytes), titled);
  if (exact || words.length < 2 || words[0] === words[1] || words.some((word) => /["F-]/.test(word))) return;
  const partly = passing.filter((page) => words.some(inPage(page)) && !expected.includes(page.id));
  deepStrictEqual(
    related.map(({ id }) => id).sort(byBytes),
    partly.map(({ id }) => id),
  );
}

async function checkLinksAndHealth(bundle, { pages, keys }) {
  const links = pages.flatMap(({ id, links }) => links.map((link) => ({ from: id, ...link })));
  const edges = links.map(({ from, target, text }) => ({ from, to: target.replace(/\.md$/, ''), text }));
  const distinct = [...new Map(edges.map((edge) => [JSON.stringify(edge), edge])).values()];
  deepStrictEqual((await bundle.call('link.list')).edges, distinct);
  for (const { id } of pages) {
    const { outbound, backlinks } = await bundle.call('link.show', { id });
    deepStrictEqual(
      [...outbound.map((link) => ({ from: id, ...link })), ...backlinks.map((link) => ({ ...link, to: id }))],
      [...distinct.filter(({ from }) => from === id), ...distinct.filter(({ to }) => to === id)],
    );
  }
  const ordinary = pages.filter(({ id }) => id !== 'index');
  const expected = {
    docs: pages.length,
    blobs: keys.length - pages.length,
    malformed: pages.filter(({ broken }) => broken).length,
    untyped: ordinary.filter(({ broken, fields }) => !broken && !fields.type).length,
    orphans: ordinary.filter(({ id }) => !edges.some(({ from, to }) => to === id && from !== id)).length,
    stale: pages.filter(({ fields }) => fields.stale_after && instantOf(fields.stale_after) < Date.now()).length,
  };
  const status = await bundle.call('status');
  const broken = distinct.filter(({ to }) => !keys.includes(to) && !keys.includes(`${to}.md`));
  deepStrictEqual(status.unresolved_links + status.site_links, broken.length);
  deepStrictEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, status[name]])), expected);
}

export async function checkAnswers(bundle, question) {
  const stored = await scan(bundle);
  const passing = stored.pages.filter((page) => passes(page, question));
  await checkList(bundle, passing, question);
  await checkCounts(bundle, passing, question);
  await checkSearch(bundle, passing, question);
  await checkLinksAndHealth(bundle, stored);
}
