import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { versionOf, writeFiles } from '../support/cli.js';
import { bundleWith, converse, jsonLines, note, parseLines } from './support.js';

const write = (id, more) => ({ op: 'doc.write', id, body: `text of ${id}`, ...more });
const writes = (count) => Array.from({ length: count }, (_, at) => write(`n/${at}`));
const endings = (answers) => answers.map(({ ok, error }) => (ok ? 'ok' : `${error.code} ${error.details.line}`));

async function batch(cli, input, ...flags) {
  const { status, stdout, stderr } = await cli.run(['batch', '-', ...flags], { input });
  expect(stderr).toBe('');
  return { status, answers: parseLines(stdout) };
}

describe('as a stream', () => {
  test('answers in order, each request sees those before it, and the first failure gives the status', async () => {
    const { cli } = await bundleWith();
    const content_base64 = Buffer.from([0, 255, 10]).toString('base64');
    const requests = [
      write('a', { set: { lot: '007', size: 3 } }),
      { op: 'doc.read', id: 'absent' },
      write('a'),
      { op: 'doc.update', id: 'a', add_tag: ['red'] },
      { op: 'doc.read', id: 'a' },
      { op: 'promote', doc_key: 'b.bin', content_base64 },
      { op: 'pull', doc_key: 'b.bin' },
    ];
    const { status, answers } = await batch(cli, jsonLines(requests));
    expect(endings(answers)).toEqual(['ok', 'NOT_FOUND 2', 'ALREADY_EXISTS 3', 'ok', 'ok', 'ok', 'ok']);
    expect(status).toBe(6);
    expect(answers[3]).toMatchObject({ command: 'doc update', prev_revision: 1, revision: 2 });
    expect(answers[4].result.frontmatter).toEqual({ type: 'Note', lot: '007', size: 3, tags: ['red'] });
    expect(answers[6].result.content_base64).toBe(content_base64);
  });

  test.each([[[]], [['--atomic']]])(
    'takes a byte-order mark, CRLF, blank lines and no last newline %j',
    async (flags) => {
      const { cli, dir } = await bundleWith();
      const [a, b] = [write('a'), write('b', { body: 'one\u2028line' })].map((request) => JSON.stringify(request));
      writeFiles(dir, { 'requests.jsonl': `\ufeff${a}\r\n\r\n \t\r\n\n  ${b}` });
      const { status, stdout } = await cli.run(['batch', 'requests.jsonl', ...flags]);
      expect([status, endings(parseLines(stdout))]).toEqual([0, ['ok', 'ok']]);
      expect(await batch(cli, '\ufeff\r\n', ...flags)).toEqual({ status: 0, answers: [] });
    },
  );

  test('a bad or over-long line gets its own error with its number, and later lines run', async () => {
    const { cli } = await bundleWith();
    const bad = [
      '{"op":',
      '[]',
      '{"id":"a"}',
      '{"op":"constructor"}',
      '{"op":"doc.write","id":"a","bdoy":"x"}',
      '{"op":"doc.write","id":7}',
      '{"op":"doc.write","id":"a","body":"caf\xe9"}',
      '{"op":"doc.update","id":"a","body":"x","expected_version":null}',
      '{"op":"doc.write","id":"a","body_file":"/dev/null"}',
      '{"op":"promote","doc_key":"a","content_base64":"not base64!"}',
      `{"op":"doc.write","id":"a","body":"${'x'.repeat(49 * 1024 * 1024)}"}`,
    ];
    const { status, answers } = await batch(
      cli,
      Buffer.from(`\n${bad.join('\n')}\n${jsonLines([write('a')])}`, 'latin1'),
    );
    expect(endings(answers)).toEqual([...bad.map((_, at) => `USAGE ${at + 2}`), 'ok']);
    expect([status, answers.at(-1).revision]).toEqual([2, 1]);
  });

  test('stops working while its answers are not read, and holds no lock meanwhile', async () => {
    const { cli, bundle } = await bundleWith();
    const requests = Array.from({ length: 4000 }, (_, at) => ({ op: 'promote', doc_key: `n/${at}`, content: 'x' }));
    const { child, ended } = cli.start(['batch', '-'], { input: jsonLines(requests) });
    await once(child.stdout, 'data');
    child.stdout.pause();
    const stored = async () => (await bundle.call('blobs', { prefix: 'n/', limit: 1 })).count;
    for (let before; before !== (before = await stored());) await sleep(300);
    await bundle.call('doc.write', { id: 'beside' });
    expect(await stored()).toBeLessThan(requests.length);
    child.stdout.resume();
    const { status, stdout } = await ended;
    expect([status, parseLines(stdout).map(({ result }) => result.key)]).toEqual([0, requests.map((r) => r.doc_key)]);
  });

  test('has stored every write that it answered when it is killed', async () => {
    const { cli, bundle } = await bundleWith();
    const running = converse(cli, ['batch', '-']);
    running.child.stdin.write(jsonLines(writes(5000)));
    await running.next();
    running.child.kill('SIGKILL');
    const answered = parseLines((await running.ended).stdout).map(({ result }) => [result.id, result.version]);
    const stored = new Map((await bundle.call('list', { limit: 0 })).docs.map(({ id, version }) => [id, version]));
    expect(answered.map(([id]) => [id, stored.get(id)])).toEqual(answered);
    expect((await bundle.call('verify')).problems).toEqual([]);
  });
});

test('a co-process answers each line at once, holds no lock while idle, and sees what others wrote', async () => {
  const { cli } = await bundleWith({ 'secret.md': note('') });
  const { ask, child, ended } = converse(cli, ['batch', '-']);
  const { version } = (await ask(write('a'))).result;
  await ask({ op: 'list' });
  child.stdin.write('{"op":"who');
  await cli.ok(['doc', 'update', 'a', '--title', 'Theirs', '--timeout', 0]);
  // Only with no snapshot open anywhere can this empty the log.
  await cli.ok(['purge', '--doc-key', 'secret.md', '--yes', '--timeout', 0]);
  child.stdin.write('ami"}\n');
  await ask({ op: 'doc.update', id: 'a', title: 'Ours', expected_version: version });
  child.stdin.end();
  const { status, stdout } = await ended;
  expect([status, endings(parseLines(stdout))]).toEqual([5, ['ok', 'ok', 'ok', 'STALE_HEAD 4']]);
});

describe('--atomic', () => {
  test('lands as one revision, in which each request sees those before it', async () => {
    const { cli, bundle } = await bundleWith({ 'old.md': note('') });
    const requests = [
      write('a', { body: '[old](old.md) quince' }),
      { op: 'doc.move', id: 'old', new_id: 'new' },
      { op: 'search', words: 'quince' },
      { op: 'status', check: true },
    ];
    const { status, answers } = await batch(cli, jsonLines(requests), '--atomic');
    expect([status, answers.map(({ revision }) => revision)]).toEqual([0, [2, 2, 2, 2]]);
    expect(answers[2].result.results).toMatchObject([{ id: 'a', version: versionOf(note('[old](new.md) quince')) }]);
    expect((await bundle.call('changes', { since: 1 })).changes.map(({ key }) => key)).toEqual([
      'a.md',
      'new.md',
      'old.md',
    ]);
  });

  test.each([
    [JSON.stringify(write('old')), 'ALREADY_EXISTS', 5],
    ['{"op":', 'USAGE', 2],
    ['{"op":"gc"}', 'USAGE', 2],
    [JSON.stringify(write('b', { request_id: 'own' })), 'USAGE', 2],
  ])('lands nothing beside %s', async (line, code, exit) => {
    const { cli, bundle } = await bundleWith({ 'old.md': note('') });
    const input = `${jsonLines([write('a'), { op: 'list' }])}${line}\n${jsonLines([write('c')])}`;
    const { status, answers } = await batch(cli, input, '--atomic');
    expect([status, endings(answers)]).toEqual([exit, [1, 2, 3, 4].map((number) => `${code} ${number}`)]);
    expect(answers.map(({ error }) => error.details.failed_line)).toEqual([3, 3, undefined, 3]);
    expect(await bundle.call('verify')).toMatchObject({ objects: 1, versions: 1 });
  });

  test('says where a read was retargeted', async () => {
    const { cli, bundle } = await bundleWith({ 'old.md': note('') });
    await bundle.call('doc.move', { id: 'old', new_id: 'new' });
    const { answers } = await batch(cli, jsonLines([{ op: 'doc.read', id: 'old', follow: true }]), '--atomic');
    expect(answers).toMatchObject([{ retargeted: { from: 'old', to: 'new', revision: 2 } }]);
  });

  test('holds no lock while its input is still arriving', async () => {
    const { cli } = await bundleWith();
    const { child, ended } = converse(cli, ['batch', '-', '--atomic']);
    // More than a pipe holds, so the batch has begun to read by the time this is through.
    await new Promise((resolve) => child.stdin.write(jsonLines([write('a', { body: ' '.repeat(900_000) })]), resolve));
    await cli.ok(['doc', 'write', 'b', '--body', 'x', '--timeout', 0]);
    child.stdin.end();
    expect(parseLines((await ended).stdout)).toMatchObject([{ ok: true, revision: 2 }]);
  });

  test('has stored all or nothing when it is killed under the write lock', async () => {
    const { cli, dir, bundle } = await bundleWith();
    const impatient = await openBundle({ dir, timeout: 0 });
    const { child, ended } = cli.start(['batch', '-', '--atomic'], { input: jsonLines(writes(1500)) });
    const isLocked = async () => !(await impatient.envelope('delete', { doc_key: 'absent' })).ok;
    while (child.exitCode === null && !(await isLocked())) await sleep(10);
    child.kill('SIGKILL');
    await Promise.all([ended, impatient.close()]);
    const { objects, problems } = await bundle.call('verify');
    expect([0, 1500]).toContain(objects);
    expect(problems).toEqual([]);
  });
});
