// What a search finds and how it ranks it, on any backend.
import { expect, onTestFinished, test } from 'vitest';

const ids = (rows) => rows.map(({ id }) => id);

export function searchSuite(makeBundle) {
  async function searchIn(files) {
    const bundle = await makeBundle();
    onTestFinished(() => bundle.close());
    await bundle.call('import', { files: Object.entries(files).map(([path, content]) => ({ path, content })) });
    return (words, more) => bundle.call('search', { words, ...more });
  }

  test('a word finds its other forms, parts of identifiers, and other spellings in Arabic script', async () => {
    const search = await searchIn({
      'one.md': 'The anchor holds. A possibility of happiness.',
      'two.md': 'She anchored, running late, and considered it.',
      'code.md': 'Call `retryWithBackoff` on the HTTPServer.',
      'snake.md': 'retry_with_backoff',
      'tagged.md': 'Fixed in v1.2.3.',
      'bare.md': 'Since 1.2.3, and not 1.2.4.',
      'de.md': 'Die Tischlampe und der Lampenschirm.',
      'ar.md': 'وصل القارب إلى المدرسة',
      'fa.md': 'کتاب علی ۱۴۰۲',
    });
    const expected = {
      anchors: 'one two',
      '"anchor"': 'one',
      'run possible': '',
      runs: 'two',
      consider: 'two',
      'possible happy': 'one',
      backoff: 'code snake',
      withBackoff: 'code snake',
      retrywithbackoff: 'code',
      server: 'code',
      '1.2.3': 'bare tagged',
      'v1.2.4': 'bare',
      '*lampe': 'de',
      '*lampen': '',
      '*lampen*': 'de',
      '*chor* late': 'two',
      قارب: 'ar',
      بالقارب: 'ar',
      'الي مدرسه': 'ar',
      'الكتاب علي 1402': 'fa',
    };
    for (const [words, found] of Object.entries(expected))
      expect(
        ids((await search(words)).results)
          .sort()
          .join(' '),
        words,
      ).toBe(found);
    for (const [words, found] of Object.entries({
      anchors: '',
      anchor: 'one',
      backoff: 'snake',
      '1.2.3': 'bare',
      قارب: '',
      'anch*': 'one two',
    })) {
      const { results, related } = await search(words, { exact: true });
      expect([ids(results).sort().join(' '), related], words).toEqual([found, undefined]);
    }
  });

  test('a document is found by its name, first, and a blob by its own', async () => {
    const search = await searchIn({
      'deck.md': 'Rope, rope and rope.',
      'Rope care.md': 'Keep rope dry.',
      'gear/Rope.md': 'Three strands of hemp, which are laid up by hand.',
      'img/oldRopes.png': 'x',
      'img/europe.png': 'x',
    });
    const { results, blobs } = await search('rope');
    expect([ids(results), blobs.map(({ key }) => key)]).toEqual([
      ['gear/Rope', 'Rope care', 'deck'],
      ['img/oldRopes.png'],
    ]);
    expect(ids((await search('gear')).results)).toEqual(['gear/Rope']);
    expect((await search('rope', { prefix: 'gear/' })).blobs).toEqual([]);
  });

  test('a question gets what has all its words, and then the best that has some', async () => {
    const filler = Array.from({ length: 150 }, (_, at) => [
      `n${at}.md`,
      `How do I keep the boat ${'tidy '.repeat(at % 7)}?`,
    ]);
    const search = await searchIn({
      ...Object.fromEntries(filler),
      'rot.md':
        '---\nlevel: 2\n---\n# Hemp\n\nStrands.\n\n```\n# Not a heading\n```\n\nWet weather\n---\n\nWet ropes rotted on the boat.',
      'rope.md': 'A rope, and much else: sails, oars, tar, lamps and charts.',
    });
    const { count, results, related } = await search('How do I keep wet rope from rotting on a boat?', {
      limit: 3,
      fields: 'level',
    });
    expect([count, results, ids(related).slice(0, 2), related.length]).toEqual([0, [], ['rot', 'rope'], 3]);
    expect(related[0]).toMatchObject({
      title: 'Hemp',
      heading: 'Wet weather',
      level: 2,
      snippet: expect.stringContaining('ropes rotted'),
    });
    expect(await search('wet rope')).toMatchObject({ results: [{ id: 'rot' }], related: [{ id: 'rope' }] });
    expect(await search('wet rope', { limit: 1 })).toMatchObject({ related: [] });
    expect(await search('wet rope', { where: '!level' })).toMatchObject({ results: [], related: [{ id: 'rope' }] });
  });

  test('a rare form of a word counts no more than a common one, and pages hold each match once', async () => {
    const page = (text, count) =>
      Array.from({ length: count }, (_, at) => [`${text.length}-${at}.md`, `${text} and other words`]);
    const search = await searchIn(
      Object.fromEntries([...page('anchored', 110), ...page('anchor anchor anchor', 300), ...page('none', 500)]),
    );
    const first = await search('anchor', { limit: 70 });
    expect(ids(first.results).filter((id) => !id.startsWith('20-'))).toEqual([]);
    const seen = ids(first.results);
    for (let cursor = first.next_cursor; cursor;) {
      const { results, next_cursor } = await search('anchor', { limit: 70, cursor });
      seen.push(...ids(results));
      cursor = next_cursor;
    }
    expect([seen.length, new Set(seen).size]).toEqual([410, 410]);
  });

  test('text inside very many words is found', async () => {
    const search = await searchIn(
      Object.fromEntries(
        Array.from({ length: 300 }, (_, at) => [`n${at}.md`, `w${at}oak${at} ${at % 2 ? 'odd' : ''}`]),
      ),
    );
    expect([
      (await search('*oak*')).count,
      (await search('*oak* odd')).count,
      (await search('*oak* *dd')).count,
    ]).toEqual([300, 150, 150]);
  });
}
