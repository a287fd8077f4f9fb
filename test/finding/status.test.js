import { expect, test } from 'vitest';
import { bundleWith, failsWith, note } from '../scripting/support.js';

const SOUND = {
  'index.md': '[a](n/a.md) [folder](n/) [folder](n) ![map](map.png) [plain](plain.md) [root](./)',
  'n/a.md': note('', 'stale_after: 2001-02-03\n'),
  'n/log.md': 'no type needed',
  'n/lonely.md': note('[me](lonely.md)', 'stale_after: 2999-01-01\n'),
  'plain.md': 'no header',
  'map.png': 'pixels',
};

test('status counts each kind and names its first rows', async () => {
  const { cli } = await bundleWith({
    ...SOUND,
    'broken.md': '---\na: [\n---\n[me](broken.md) [gone](gone.md) [none](none/)',
  });
  expect(await cli.ok(['status', '--limit', 1])).toMatchObject({
    ...{ docs: 6, blobs: 1, malformed: 1, untyped: 1, unresolved_links: 2, orphans: 2, stale: 1, conflicts: 0 },
    first: {
      malformed: [{ id: 'broken' }],
      untyped: [{ id: 'plain' }],
      unresolved_links: [{ from: 'broken', to: 'gone' }],
      orphans: [{ id: 'broken' }],
      stale: [{ id: 'n/a' }],
    },
  });
  expect(await cli.ok([])).toMatchObject({ docs: 6, malformed: 1, next: expect.arrayContaining(['sheaf status']) });
});

test('--check passes untyped, orphaned and stale documents, and fails on broken ones and broken links', async () => {
  const { cli, bundle, put } = await bundleWith(SOUND);
  await cli.ok(['status', '--check']);
  await bundle.call('delete', { doc_key: 'map.png' });
  expect(await cli.fails(['status', '--check'])).toMatchObject({ status: 5, details: { unresolved_links: 1 } });
  await put('map.png', 'pixels');
  await bundle.call('import', { files: [{ path: 'latin.md', content: Buffer.from([0xe9]) }] });
  await failsWith(bundle.call('status', { check: true }), 'CONFLICT', { malformed: 1, unresolved_links: 0 });
});
