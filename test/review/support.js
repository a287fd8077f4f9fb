import { onTestFinished } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { environment } from '../support/cli.js';

/** The library on a bundle, as one caller. */
export async function opened(cli, options = {}) {
  const bundle = await openBundle({ dir: cli.dir, gitEnvironment: environment(), ...options });
  onTestFinished(() => bundle.close());
  return bundle;
}

export const put = (bundle, doc_key, content, more) =>
  bundle.call('promote', { doc_key, content, force: true, ...more });

/** Each key with its text. */
export async function contentsOf(bundle) {
  const [{ docs }, { blobs }] = await Promise.all(['list', 'blobs'].map((op) => bundle.call(op, { limit: 0 })));
  const keys = [...docs.map(({ id }) => `${id}.md`), ...blobs.map(({ key }) => key)].sort();
  const textOf = async (doc_key) => Buffer.from(await (await bundle.call('pull', { doc_key })).bytes()).toString();
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await textOf(key)])));
}

export const failure = async (bundle, op, input) => (await bundle.envelope(op, input)).error;
