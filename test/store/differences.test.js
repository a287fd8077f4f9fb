// Old versions of large documents, which are kept as differences.
import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { differenceOf, rebuild } from '../../src/base/difference.ts';
import { filesUnder } from '../server/support.js';
import { newBundle, temporaryFolder, versionOf } from '../support/cli.js';
import { codeBlocks } from '../support/markdown.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

const logOf = (lines) =>
  `---\ntype: Log\n---\n${Array.from({ length: lines }, (_, at) => `Entrée ${at} of the log\n`).join('')}`;
const splice = (text, { at, cut, insert }) => {
  const start = Math.floor(text.length * at);
  return text.slice(0, start) + insert + text.slice(start + cut);
};
const edit = fc.record({
  at: fc.double({ min: 0.01, max: 1, noNaN: true }),
  cut: fc.nat(400),
  insert: fc.string({ maxLength: 400 }),
});

test('a chain of differences gives back the bytes that it started from', () => {
  const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 12 }), fc.boolean(), (edits, swaps) => {
    const texts = [logOf(300)];
    for (const each of edits) texts.push(splice(texts.at(-1), each));
    if (swaps) texts.push(texts.at(-1).slice(3000) + texts.at(-1).slice(0, 3000));
    const versions = texts.map((text) => Buffer.from(text));
    const chain = versions.slice(1).map((base, at) => differenceOf(versions[at], base, Infinity));
    expect(rebuild(versions[0].length, chain, versions.at(-1)).toString()).toBe(texts[0]);
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

async function opened(cli) {
  const bundle = await openBundle(cli.dir);
  onTestFinished(() => bundle.close());
  const written = [];
  const put = async (key, content) =>
    written.push([key, (await bundle.call('promote', { doc_key: key, content, force: true })).version]);
  const expectWhole = async (states = written, from = bundle) => {
    for (const [doc_key, at] of states)
      expect(versionOf(await (await from.call('pull', { doc_key, at })).bytes())).toBe(at);
    expect((await from.call('verify')).problems).toEqual([]);
  };
  return { cli, bundle, written, put, expectWhole };
}

function onEitherBackend(create) {
  test.each([500, 50_000])(
    'every version of %i lines reads back, through edits, restores, copies and a backup',
    async (lines) => {
      const { bundle, written, put, expectWhole } = await opened(await create());
      let text = logOf(lines);
      for (const [at, each] of fc.sample(edit, { seed: lines, numRuns: lines > 500 ? 6 : 40 }).entries()) {
        text = splice(text, each);
        if (at % 4 === 0) await Promise.all([put('log.md', `${text}a`), put('log.md', text)]);
        else await put('log.md', text);
        if (at % 5 === 3) await put('copy.md', text);
        if (at % 7 === 4) await bundle.call('restore', { doc_key: 'log.md', to: written[1][1] });
      }
      await bundle.call('gc');
      await expectWhole();
      const out = temporaryFolder();
      await bundle.call('backup', { out });
      await expectWhole(written, (await opened({ dir: out })).bundle);
    },
  );

  test("dropping or purging the versions that another key's history rests on leaves that history whole", async () => {
    const { bundle, written, put, expectWhole } = await opened(await create());
    const text = logOf(500);
    await put('kept.md', text);
    await put('kept.md', 'short');
    for (const more of ['', 'zqsecretxvkj\n', 'zqsecretxvkj\nmore\n']) await put('secret.md', text + more);
    await bundle.call('purge', { doc_key: 'secret.md', yes: true });
    await expectWhole(written.slice(0, 2));
    for (const more of ['1', '2']) await put('kept.md', text + more);
    await bundle.call('gc', { keep_days: 0, yes: true });
    await expectWhole(written.slice(-1));
  });
}

describe('on SQLite', () => {
  onEitherBackend(newBundle);

  test('appends to a log take little more room than they add', async () => {
    const { cli, bundle, put } = await opened(await newBundle());
    const text = logOf(10_000);
    await put('log.md', text);
    for (let entry = 0; entry < 100; entry++) await bundle.call('doc.update', { id: 'log', append: `More ${entry}` });
    await bundle.close();
    const size = filesUnder(cli.dir).reduce((sum, path) => sum + statSync(path).size, 0);
    expect(size).toBeLessThan(15 * text.length);
  });

  test('purge leaves no text in any difference', async () => {
    const { cli, bundle, put } = await opened(await newBundle());
    for (const more of ['zqsecretxvkj\n', 'other\n', 'last\n']) await put('log.md', logOf(500) + more);
    await bundle.call('purge', { doc_key: 'log.md', yes: true });
    expect((await cli.shell('grep -r -a -l xvkj .sheaf')).stdout).toBe('');
  });

  test('a damaged difference is never read as a version, and verify names it', async () => {
    const { cli, bundle, written, put } = await opened(await newBundle());
    for (const more of ['one\n', 'two\n']) await put('log.md', logOf(500) + more);
    new Database(join(cli.dir, '.sheaf/store/sheaf.db')).exec("UPDATE differences SET literals = x'6f6f6f0a'").close();
    const [[doc_key, at]] = written;
    await expect(bundle.call('pull', { doc_key, at })).rejects.toMatchObject({ code: 'INTEGRITY_MISMATCH' });
    await expect(bundle.call('verify')).rejects.toMatchObject({
      details: { problems: [{ key: doc_key, version: at }] },
    });
  });

  test.skipIf(!process.env.CI && spawnSync('sqlite3', ['--version']).status !== 0)(
    'the documented recovery rebuilds them',
    async () => {
      const { cli, bundle, written, put } = await opened(await newBundle());
      let text = `${logOf(500)}\0\r\n`;
      for (const each of fc.sample(edit, { seed: 1, numRuns: 5 }))
        await put('log.md', (text = splice(text, { ...each, insert: `è${each.insert}` })));
      await bundle.close();
      const [[, oldest]] = written;
      await cli.shell(`set -e\n${codeBlocks('docs/format.md', 'sh').join('')}\nrecover ${oldest}`);
      expect(versionOf(readFileSync(join(cli.dir, 'object.tmp')))).toBe(oldest);
    },
  );
});

describeWithPostgres('on PostgreSQL', (postgres) => onEitherBackend(() => postgres.newBundle()));
