import { cloneBundle, openBundle } from '../../dist/index.js';
import { environment, start, temporaryFolder } from '../support/cli.js';

/** Shares the bundle in a folder, and leaves each key in conflict: `base` was edited to `ours` and to `theirs`. */
export async function makeConflicts(dir, keys) {
  const [url, options] = [temporaryFolder(), { gitEnvironment: environment() }];
  await start('git', ['init', '--bare', url]).ended;
  const writeAll = (bundle, content) =>
    bundle.call('batch', { requests: keys.map((doc_key) => ({ op: 'promote', doc_key, content, force: true })) });
  const ours = await openBundle({ dir, ...options });
  await writeAll(ours, 'base\n');
  await ours.call('sync', { establish: true, url });
  const theirs = await cloneBundle(url, temporaryFolder(), options);
  await writeAll(theirs, 'theirs\n');
  await theirs.call('sync');
  await writeAll(ours, 'ours\n');
  const { error } = await ours.envelope('sync');
  await Promise.all([ours.close(), theirs.close()]);
  if (error?.code !== 'CONFLICT') throw new Error(`sync made no conflict: ${error?.message}`);
}
