// Random writes, after each of which queries must agree with a plain scan of the stored bytes. It runs on any backend.
import { deepStrictEqual, ok } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { userInfo } from 'node:os';
import { join, posix } from 'node:path';
import fc from 'fast-check';
import { cloneBundle } from '../../dist/index.js';
import { checkAnswers, DATES, KEYS, IDS, TAGS } from './query-answers.js';
import { environment, temporaryFolder } from '../support/cli.js';

const WORDS = ['fern', 'ferns', 'Moss', 'crème', 'creme', 'kiln', 'KLN-0042', 'treeFern', 'c++', '東京'];
const SIZES = ['-3', '0', '2', '9.50', '9.5', '10', '007'];
const CODES = ['task-2', 'Task-10', 'TASK-9', 'task-9b', 'Alpha', 'beta 2'];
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
      tags: oneOf(Object.keys(TAGS)),
      size: oneOf(SIZES),
      code: oneOf(CODES),
      stale_after: oneOf(Object.keys(DATES)),
    },
    { requiredKeys: [] },
  ),
  words: some([...WORDS, '#red', '#blue/sky'], 4),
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
  tag: some(['red', 'BLUE', 'red/dark'], 1),
  where: fc.array(
    fc.oneof(
      fc.tuple(fc.constant('size'), oneOf(['=', '!=', '<', '<=', '>', '>=']), oneOf(SIZES)),
      fc.tuple(fc.constant('stale_after'), oneOf(['=', '!=', '<', '<=', '>', '>=']), oneOf(Object.keys(DATES))),
      fc.tuple(oneOf(['code', 'title']), oneOf(['~']), oneOf(['ASK-', '9', 'k-1', 'ern', 'a'])),
      fc.tuple(oneOf(['code', 'tags', 'title']), oneOf(['has', 'lacks'])),
      fc.tuple(oneOf(['tags']), oneOf(['=']), oneOf(['red', 'blue'])),
      fc.tuple(oneOf(['@actor']), oneOf(['=', '!=']), oneOf([userInfo().username])),
    ),
    { maxLength: 2 },
  ),
  sort: some(['id', 'size', '-size', 'stale_after', 'code', '-code', 'title', '@updated', '@actor'], 3),
  group: oneOf(['type', 'code', 'tags']),
  desc: fc.boolean(),
  words: fc.array(oneOf([...WORDS, 'fern*', '*ern', '*os*', 'deep', '"fern moss"']), { minLength: 1, maxLength: 2 }),
  exact: fc.boolean(),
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
        await checkAnswers(bundle, question);
      }
      deepStrictEqual((await bundle.call('verify')).problems, []);
    } finally {
      await Promise.all([bundle.close(), peer?.close()]);
    }
  });
  return fc.assert(property, { seed, numRuns: runs, endOnFailure: true });
}
