import { expect, test } from 'vitest';
import { parseQuery } from '../../src/document/search/query.ts';
import { startsWith } from '../../src/store/queries/fragments.ts';
import { AUTHOR, onBothBackends, problemsOf, put } from './backends.js';

const find = (store, query, page = {}) =>
  store.read(({ backend, sql }) => {
    const terms = parseQuery(query).flatMap((term) => (term.phrases.length > 0 ? { ...term, weight: 1 } : []));
    return backend.search.searcher(sql).find({ terms, needs: 'all', filters: [], limit: 100, ...page });
  });
const matches = async (store, query, page) => (await find(store, query, page)).ids.sort();

onBothBackends('the search index', ({ create }) => {
  async function storeWith(documents) {
    const store = await create();
    for (const [id, text] of Object.entries(documents)) await put(store, `${id}.md`, text);
    return store;
  }

  test('finds words, phrases and prefixes, without case or accents', async () => {
    const store = await storeWith({
      a: 'Winter wheat ripens in June.',
      b: 'Wheat in winter; the café sells rye.',
      c: '小麦の収穫 and buckwheat',
    });
    const expected = {
      wheat: ['a', 'b'],
      'WHEAT june': ['a'],
      '"winter wheat"': ['a'],
      '"winter whe"*': ['a'],
      'buck*': ['c'],
      whea: [],
      cafe: ['b'],
      収穫: ['c'],
      穫収: [],
      "rye' OR wheat:* & (NEAR": [],
    };
    for (const [query, ids] of Object.entries(expected)) expect(await matches(store, query), query).toEqual(ids);
  });

  test('puts a match in the title first, and then the text that is most about it', async () => {
    const filler = 'other words '.repeat(40);
    const store = await storeWith({
      a: `barley ${filler}`,
      b: 'barley and barley',
      c: `---\ntitle: Barley\n---\n${filler}`,
    });
    expect(await find(store, 'barley')).toEqual({ ids: ['c', 'b', 'a'], count: 3 });
  });

  test('counts all matches within the filters, however few are asked for', async () => {
    const store = await storeWith({ 'in/a': 'oats', 'in/b': 'oats', 'in/c': 'oats', out: 'oats' });
    const { ids, count } = await find(store, 'oats', { filters: startsWith('id', 'in/'), limit: 2 });
    expect([ids.map((id) => id.slice(0, 3)), count]).toEqual([['in/', 'in/'], 3]);
  });

  test('forgets what was replaced or deleted', async () => {
    const store = await storeWith({ a: 'spelt', b: 'spelt' });
    await put(store, 'a.md', 'millet');
    await store.write((transaction) => transaction.remove('b.md').then(() => transaction.seal(AUTHOR)));
    expect([await matches(store, 'spelt'), await matches(store, 'millet')]).toEqual([[], ['a']]);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('finds a phrase at the end of a text with very many words, and a very long word', async () => {
    const words = Array.from({ length: 60_000 }, (_, at) => `w${at}`).join(' ');
    const long = 'x'.repeat(1500);
    const store = await storeWith({ many: words, long: `${long}a`, empty: '' });
    expect(await matches(store, '"w59998 w59999"')).toEqual(['many']);
    expect(await matches(store, '"w59999 w59998"')).toEqual([]);
    expect([await matches(store, `${long}a`), await matches(store, `${long}b`)]).toEqual([['long'], []]);
    expect(await problemsOf(store)).toEqual([]);
  });

  test('an entry that is missing is a problem', async () => {
    const store = await storeWith({ a: 'emmer', b: 'einkorn' });
    await store.write(({ backend, sql }) => backend.search.remove(sql, ['a']));
    expect(await problemsOf(store)).toMatchObject([{ kind: 'index', key: 'a.md' }]);
  });
});
