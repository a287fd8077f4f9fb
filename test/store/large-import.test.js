import { describe, expect, test } from 'vitest';
import { openBundle } from '../../dist/index.js';
import { newBundle, temporaryFolder, writeFiles } from '../support/cli.js';

// Enough documents for a second thread to parse them, and enough bytes to go through the spool.
const COUNT = 1500;
const documentOf = (number, word) =>
  `---\ntype: Note\nn: ${number}\n---\n${word}${number} [next](${(number + 1) % COUNT}.md)\n\n${'filler '.repeat(500)}`;
const folderOf = (word) =>
  writeFiles(
    temporaryFolder(),
    Object.fromEntries(Array.from({ length: COUNT }, (_, n) => [`${n}.md`, documentOf(n, word)])),
  );

const importers = {
  CLI: (place, folder) => place.ok(['import', folder, '--force']),
  async library(place, folder) {
    const bundle = await openBundle(place.dir);
    return bundle.importFolder(folder, { force: true }).finally(() => bundle.close());
  },
};

describe.each(Object.keys(importers))('a large import through the %s', (name) => {
  test('stores and indexes each document, and so does one that replaces them all', async () => {
    const place = await newBundle();
    expect(await importers[name](place, folderOf('old'))).toMatchObject({ added: COUNT });
    expect(await importers[name](place, folderOf('new'))).toMatchObject({ updated: COUNT });
    expect(await place.text('1499.md')).toBe(documentOf(1499, 'new'));
    expect((await place.ok(['search', 'new1234'])).results.map(({ id }) => id)).toEqual(['1234']);
    expect((await place.ok(['search', 'old1234'])).count).toBe(0);
    expect((await place.ok(['list', '--where', 'n>=1000'])).count).toBe(500);
    expect(await place.ok(['status'])).toMatchObject({ docs: COUNT, orphans: 0, unresolved_links: 0 });
    expect((await place.ok(['verify'])).problems).toEqual([]);
  });
});
