import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { filesUnder } from '../server/support.js';
import { newBundle, temporaryFolder } from '../support/cli.js';

/** A bundle whose `doc read` has filled a code cache of its own. */
async function cached() {
  const bundle = await newBundle();
  await bundle.put('a.md', 'text');
  const env = { XDG_CACHE_HOME: temporaryFolder() };
  const read = async () =>
    expect(await bundle.run(['doc', 'read', 'a', '--out', '-'], { env })).toMatchObject({ status: 0, stdout: 'text' });
  await read();
  const [path] = filesUnder(env.XDG_CACHE_HOME);
  return { read, path, bundle };
}

test('a run that reaches more code adds it to the cache, once', async () => {
  const { read, path, bundle } = await cached();
  const { size } = statSync(path);
  await bundle.ok(['checkout']);
  await read();
  const grown = statSync(path);
  expect(grown.size).toBeGreaterThan(size);
  await bundle.ok(['checkout', '--detach']);
  await read();
  expect(statSync(path).ino).toBe(grown.ino);
});

test('a whole cache is used as it is', async () => {
  const { read, path } = await cached();
  const { ino } = statSync(path);
  await read();
  expect(statSync(path).ino).toBe(ino);
});

test.each([
  ['a page of zeros', (bytes) => bytes.fill(0, 20_480, 24_576)],
  ['a flipped bit', (bytes) => bytes.fill(bytes[30_000] ^ 4, 30_000, 30_001)],
  ['only zeros', (bytes) => bytes.fill(0)],
  ['its end cut off', (bytes) => bytes.subarray(0, bytes.length >> 1)],
  ['nothing in it', () => ''],
])('a cache with %s is never run, and is made afresh', async (_name, damage) => {
  const { read, path } = await cached();
  const damaged = Buffer.from(damage(readFileSync(path)));
  writeFileSync(path, damaged);
  await read();
  expect(readFileSync(path).equals(damaged)).toBe(false);
});

test('a cache that others could have written is replaced', async () => {
  const { read, path } = await cached();
  chmodSync(path, 0o666);
  await read();
  expect(statSync(path).mode & 0o022).toBe(0);
});

test('a command works where no cache can be kept', async () => {
  const bundle = await newBundle();
  expect((await bundle.ok(['list'], { env: { XDG_CACHE_HOME: '/dev/null' } })).count).toBe(0);
});
