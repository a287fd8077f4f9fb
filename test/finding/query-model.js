// Random writes, after each of which queries must agree with a plain scan of the stored bytes. It runs on any backend.
import { deepStrictEqual, ok } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { join, posix } from 'node:path';
import fc from 'fast-check';
import { parse } from 'yaml';
import { cloneBundle } from '../../dist/index.js';
import { environment, temporaryFolder } from '../support/cli.js';

const IDS = ['a', 'b', 'B', 'index', 'n/a', 'n/c', 'n/deep/d', 'n-x', 'é'];
const KEYS = [...IDS.map((id) => `${id}.md`), 'n/pic.png'];
const WORDS = ['fern', 'ferns', 'Moss', 'crème', 'creme', 'kiln', 'KLN-0042', 'c++', '東京'];
const SIZES = ['-3', '0', '2', '9.50', '9.5', '10', '007'];
const DATES = ['1999-12-31', '2000-01-01T00:30:00+01:00', '2000-01-01', '2999-01-01'];
// What a random write may meet. Any other failure is a fault.
const REFUSALS = ['NOT_FOUND', 'ALREADY_EXISTS', 'CONFLICT', 'STALE_HEAD', 'USAGE', 'FORBIDDEN'];

const oneOf = (values) => fc.constantFrom(...values);
const some = (values, maxLength) => fc.array(oneOf(values), { maxLength });
const [id, key] = [oneOf(IDS), oneOf(KEYS)];

const page = fc.record({
  fields: fc.record(
    {
      type: oneOf(['Task', 'Note']),
      title: oneOf(WORDS),
      tags: oneOf(['red', '[red, blue]', '[blue]', '[]']),
      size: oneOf(SIZES),
      stale_after: oneOf(DATES),
    },
    { requiredKeys: [] },
  ),
  words: some(WORDS, 4),
  links: fc.array(fc.tuple(key, fc.boolean()), { maxLength: 3 }),
  broken: oneOf([false, false, false, false, true]),
});

function compose(id, { fields, words, links, broken }) {
  const header = Object.entries(fields).map(([name, value]) => `${name}: ${value}\n`);
  const path = (target, rooted) => (rooted ? `/${target}` : posix.relative(posix.dirname(`/${id}`), `/${target}`));
  const lines = [words.join(' '), ...links.map(([target, rooted], at) => `[l${at}](${path(target, rooted)})`)];
  return `---\n${header.join('')}${broken ? 'x: [\n' : ''}---\n${lines.join('\n\n')}\n`;
}

const request = (op, input) => fc.record(input).map((given) => ({ op, ...given }));
const write = fc
  .tuple(id, page)
  .map(([id, page]) => ({ op: 'import', force: true, files: [{ path: `${id}.md`, content: compose(id, page) }] }));
const edit = fc.oneof(
  { weight: 4, arbitrary: write },
  { weight: 2, arbitrary: request('doc.move', { id, new_id: id }) },
  request('doc.update', { id, set: fc.record({ size: oneOf(SIZES) }) }),
  request('link.add', { from: id, to: id, text: oneOf(['more']) }),
  request('delete', { doc_key: key }),
  fc.constant({ op: 'promote', doc_key: 'n/pic.png', content: 'pixels', force: true }),
);
const step = fc.oneof(
  { weight: 10, arbitrary: edit },
  { weight: 2, arbitrary: request('batch', { requests: fc.array(edit, { minLength: 2, maxLength: 4 }) }) },
  { weight: 2, arbitrary: request('restore', { doc_key: key, back: fc.nat(8) }) },
  { weight: 2, arbitrary: request('revert', { back: fc.nat(1) }) },
  request('sync', { theirs: fc.array(edit, { maxLength: 3 }) }),
  fc.oneof(request('purge', { doc_key: key, yes: fc.constant(true) }), fc.constant({ op: 'reindex' })),
);
const question = fc.record({
  prefix: oneOf(['', '', 'n', 'n/']),
  type: oneOf([undefined, undefined, 'Task']),
  tag: some(['red', 'blue'], 1),
  where: fc.array(
    fc.oneof(
      fc.tuple(fc.constant('size'), oneOf(['=', '!=', '<', '<=', '>', '>=']), oneOf(SIZES)),
      fc.tuple(fc.constant('stale_after'), oneOf(['<', '>=']), oneOf(DATES)),
    ),
    { maxLength: 2 },
  ),
  sort: oneOf(['id', 'size', 'stale_after']),
  desc: fc.boolean(),
  words: fc.array(oneOf([...WORDS, 'fern*', '"fern moss"']), { minLength: 1, maxLength: 2 }),
});

async function attempt(bundle, { op, ...input }) {
  const { error } = await bundle.envelope(op, input);
  ok(!error || REFUSALS.includes(error.code), `${op}: ${error?.code} ${error?.message}`);
}

async function perform(bundle, peer, { back, theirs, ...request }) {
  const revision = Math.max(1, (await bundle.envelope('whoami')).revision - back);
  if (request.op === 'restore') return attempt(bundle, { ...request, to: revision });
  if (request.op === 'revert') return attempt(bundle, { ...request, revision });
  if (request.op === 'sync') for (const own of [...theirs, request]) await attempt(peer, own);
  return attempt(bundle, request);
}

const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const plain = (text) => text.toLowerCase().replaceAll('è', 'e');
const magnitude = (field, text) => (field === 'size' ? Number(text) : Date.parse(text));

function readPage(key, version, text) {
  const [, header, body] = /^---\n(.*?)^---\n(.*)/ms.exec(text);
  const broken = header.includes('x: [');
  const fields = (!broken && parse(header, { schema: 'failsafe' })) || {};
  const links = [...body.matchAll(/\[(\w+)\]\((.*)\)/g)].map(([, text, path]) => ({
    target: posix.join(path.startsWith('/') ? '.' : posix.dirname(key), path),
    text,
  }));
  return { id: key.slice(0, -3), version, broken, fields, body, links };
}

/** Reads every key that may exist, with no help from an index. */
async function scan(bundle) {
  const [pages, keys] = [[], []];
  for (const key of KEYS) {
    const { result, error } = await bundle.envelope('pull', { doc_key: key });
    if (error?.code === 'NOT_FOUND') continue;
    keys.push(key);
    const text = Buffer.from(result.content_base64, 'base64').toString();
    if (key.endsWith('.md')) pages.push(readPage(key, result.version, text));
  }
  return { pages: pages.sort((a, b) => byBytes(a.id, b.id)), keys };
}

function meets({ fields }, [field, operator, value]) {
  if (operator === '=' || operator === '!=') return (fields[field] === value) === (operator === '=');
  const gap = magnitude(field, fields[field]) - magnitude(field, value);
  return { '<': gap < 0, '<=': gap <= 0, '>': gap > 0, '>=': gap >= 0 }[operator];
}

function passes({ id, fields }, { prefix, type, tag }) {
  const tagged = tag.every((wanted) => [fields.tags].flat().includes(wanted));
  return id.startsWith(prefix) && (type === undefined || fields.type === type) && tagged;
}

async function checkList(bundle, pages, { prefix, type, tag, where, sort, desc }) {
  const sign = desc ? -1 : 1;
  const place = ({ fields }) => (sort in fields ? sign * magnitude(sort, fields[sort]) : Number.MAX_SAFE_INTEGER);
  const expected = pages
    .filter((page) => passes(page, { prefix, type, tag }) && where.every((condition) => meets(page, condition)))
    .sort((a, b) => (sort === 'id' ? sign * byBytes(a.id, b.id) : place(a) - place(b)))
    .map(({ id, fields, version }) => ({ id, type: fields.type ?? null, title: fields.title ?? null, version }));
  const query = { prefix, type, tag, where: where.map((parts) => parts.join('')), sort, desc, limit: 3 };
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

async function checkSearch(bundle, pages, { prefix, type, tag, words }) {
  const needle = (word) => (word.endsWith('*') ? ` ${word.slice(0, -1)}` : ` ${word.replaceAll('"', '')} `);
  const holds = (...texts) => words.every((word) => plain(` ${texts.join(' | ')} `).includes(plain(needle(word))));
  const expected = pages.filter(
    (page) => passes(page, { prefix, type, tag }) && holds(page.fields.title, page.body.replaceAll('\n', ' ')),
  );
  const { count, results } = await bundle.call('search', { words: words.join(' '), prefix, type, tag });
  const found = results.map(({ id }) => id);
  deepStrictEqual([count, found.toSorted(byBytes)], [expected.length, expected.map(({ id }) => id)]);
  const titled = expected.filter(({ fields }) => holds(fields.title)).map(({ id }) => id);
  deepStrictEqual(found.slice(0, titled.length).sort(byBytes), titled);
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
    unresolved_links: distinct.filter(({ to }) => !keys.includes(to) && !keys.includes(`${to}.md`)).length,
    orphans: ordinary.filter(({ id }) => !edges.some(({ from, to }) => to === id && from !== id)).length,
    stale: pages.filter(({ fields }) => Date.parse(fields.stale_after) < Date.now()).length,
  };
  const status = await bundle.call('status');
  deepStrictEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, status[name]])), expected);
}

/** `makeBundle(options)` resolves to a new, empty bundle of the library, opened with those options. */
export function checkQueriesAgainstScan(makeBundle, { seed = 5, runs = 4, steps = 50 } = {}) {
  const script = fc.array(fc.tuple(step, question), { minLength: steps, maxLength: steps });
  const property = fc.asyncProperty(script, async (turns) => {
    const [folder, options] = [temporaryFolder(), { gitEnvironment: environment() }];
    const url = join(folder, 'remote.git');
    execFileSync('git', ['init', '--quiet', '--bare', url], { env: environment() });
    const bundle = await makeBundle(options);
    let peer;
    try {
      await bundle.call('sync', { establish: true, url });
      peer = await cloneBundle(url, join(folder, 'peer'), options);
      for (const [request, question] of turns) {
        await perform(bundle, peer, request);
        const stored = await scan(bundle);
        await checkList(bundle, stored.pages, question);
        await checkSearch(bundle, stored.pages, question);
        await checkLinksAndHealth(bundle, stored);
      }
      deepStrictEqual((await bundle.call('verify')).problems, []);
    } finally {
      await Promise.all([bundle.close(), peer?.close()]);
    }
  });
  return fc.assert(property, { seed, numRuns: runs, endOnFailure: true });
}
