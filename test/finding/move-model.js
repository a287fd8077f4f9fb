// Collections with every form of link and with names that repeat, in which things move at random. It runs on any backend.
import { deepStrictEqual, ok } from 'node:assert';
import { posix } from 'node:path';
import fc from 'fast-check';

const FOLDERS = ['', 'a/', 'a/b/', 'c/', 'c/b/', 'Tide log/'];
const NAMES = ['Rope.md', 'rope.png', 'deck.md', 'crème (1).md', 'post.mdx', 'b.md'];
const KEYS = FOLDERS.flatMap((folder) => NAMES.map((name) => folder + name));

const isDocument = (key) => /\.mdx?$/.test(key);
const bare = (key) => key.replace(/\.mdx?$/, '');
const relative = (from, to) => posix.relative(posix.dirname(`/${from}`), `/${to}`) || '.';
const encoded = (path) => encodeURI(path).replace(/[()]/g, (bracket) => `%${bracket.charCodeAt(0).toString(16)}`);

/** Each writes one link on a line of its own. */
const BODY_FORMS = [
  (from, to) => `[x](${encoded(relative(from, to))} "title")`,
  (from, to) => `![x](<./${relative(from, to)}>)`,
  (from, to) => `[x](/${encoded(to)}#care)`,
  (from, to) => `[x](${encoded(bare(relative(from, to)))})`,
  (from, to) => `[x](${encoded(bare(relative(from, to)))}/#care)`,
  (from, to) => `[x](${encoded(relative(from, posix.dirname(to)))}/)`,
  (from, to) => `<img alt="x" src="${relative(from, to)}">`,
  (from, to) => `See <a href='/${encoded(to)}?raw'>x</a>`,
  (from, to) => `[[${bare(posix.basename(to))}]]`,
  (from, to) => `![[${posix.basename(to).toUpperCase()}|x]]`,
  (from, to) => `[[${bare(to)}#Care|x]]`,
  (from, to) => `> [[${bare(to).split('/').slice(-2).join('/')}]]`,
  (from, to) => `!!! note\n\n    [x](${encoded(relative(from, to))})`,
  (from, to) => `<div markdown>\n[[${bare(to)}]]\n</div>`,
  (from, to) => `[[./${bare(relative(from, to))}]]`,
];

const HEADERS = [
  (from, [a, b, c]) =>
    `---\nuses: "[[${bare(posix.basename(a))}]]" # kept\nresource: ${b}\ncover: '${relative(from, c)}'\n---\n`,
  (from, [a, b]) =>
    `---\nowner: @pat\nsources:\n  - resource: ${relative(from, a)}\nnote: >\n  Folded, and\n  with [[${bare(b)}|x]]\n---\n`,
  (from, [a, b]) => `+++\nuses = ['[[${bare(a)}]]', 1.10]\n[executor]\nresource = "${b}" # kept\n+++\n`,
  () => '',
];

/** Finds the destination in each line that has one. */
const DESTINATIONS = {
  wiki: /(?<=\[\[)[^\]#|]+/,
  url: /(?<=\]\(<)[^>]+|(?<=\]\()[^\s)#<]+|(?<=src=")[^"]+|(?<=href=')[^'?]+/,
  resource: /(?<=resource: )[^\n]+|(?<=resource = ")[^"]+/,
  image: /(?<=cover: ')[^']+/,
};

function linkIn(line) {
  const [kind, pattern] = Object.entries(DESTINATIONS).find(([, each]) => each.test(line)) ?? [];
  return line.includes('`') || !kind
    ? { rest: line }
    : { kind, path: pattern.exec(line)[0], rest: line.replace(pattern, '') };
}

function byName(keys, from, written) {
  const path = (/^\.\.?\//.test(written) ? `/${posix.join(posix.dirname(from), written)}` : written).toLowerCase();
  const spellings = (key) => [key, bare(key)].map((each) => `/${each.toLowerCase()}`);
  const exact = keys.filter((key) => spellings(key).includes(path.startsWith('/') ? path : `/${path}`));
  const ending = keys.filter((key) => spellings(key).some((each) => each.endsWith(`/${path}`)));
  const shared = (key) =>
    key
      .split('/')
      .slice(0, -1)
      .filter((_, at, own) => from.startsWith(`${own.slice(0, at + 1).join('/')}/`)).length;
  const nearer = (a, b) =>
    shared(b) - shared(a) ||
    a.split('/').length - b.split('/').length ||
    a.length - b.length ||
    Buffer.compare(Buffer.from(a), Buffer.from(b));
  return (exact.length > 0 ? exact : ending).sort(nearer)[0];
}

/** The key or the folder that a link reaches, by the rules as the manual gives them. */
function reached(keys, from, { kind, path }) {
  if (kind === 'wiki') return byName(keys, from, path);
  const written = kind === 'url' ? decodeURIComponent(path) : path;
  const bases = [written.startsWith('/') ? '.' : posix.dirname(from), ...(kind === 'url' ? [] : ['.'])];
  for (const place of bases.map((base) => posix.join(base, written).replace(/\/$/, ''))) {
    const key = (
      kind === 'image' ? [place].filter((each) => !isDocument(each)) : [place, `${place}.md`, `${place}.mdx`]
    ).find((each) => keys.includes(each));
    if (key) return key;
    if (kind !== 'image' && (place === '.' || keys.some((each) => each.startsWith(`${place}/`)))) return `${place}/`;
  }
  return undefined;
}

async function contents(bundle) {
  const { objects } = await bundle.call('export');
  const read = async ({ key }) => [key, String(await (await bundle.call('pull', { doc_key: key })).bytes())];
  return new Map(await Promise.all(objects.map(read)));
}

function checkMove(before, after, { from, to }, warnings) {
  const place = (path) =>
    from.endsWith('/')
      ? path.startsWith(from)
        ? to + path.slice(from.length) || './'
        : path
      : path === from
        ? to
        : path;
  const [oldKeys, newKeys] = [[...before.keys()], [...after.keys()]];
  deepStrictEqual(newKeys.toSorted(), oldKeys.map(place).sort());
  for (const [key, text] of before) {
    const [old, now] = [text, after.get(place(key))].map((each) => each.split('\n').map(linkIn));
    deepStrictEqual(
      now.map(({ rest }) => rest),
      old.map(({ rest }) => rest),
    );
    for (const [at, link] of old.entries()) {
      const target = link.kind && reached(oldKeys, key, link);
      if (!target) continue;
      if (reached(newKeys, place(key), now[at]) === place(target)) {
        const neededNoChange =
          reached(newKeys, place(key), link) === place(target) && !['resource', 'image'].includes(link.kind);
        if (neededNoChange) deepStrictEqual(now[at].path, link.path);
        continue;
      }
      // A folder may be emptied, or hidden by a document of its name. Only then may a link be lost, and it is named.
      const isNamed = warnings.some(({ message }) => message.includes(link.path));
      ok(
        target.endsWith('/') && isNamed,
        `${key}: ${link.path} became ${now[at].path}, and should reach ${place(target)}`,
      );
    }
  }
}

async function checkIndex(bundle, stored) {
  const keys = [...stored.keys()];
  for (const key of keys.filter(isDocument)) {
    const targets = stored
      .get(key)
      .split('\n')
      .map(linkIn)
      .flatMap((link) => (link.kind && reached(keys, key, link)) || []);
    const named = (path) => path.replace(/\.md$|\/$/, '');
    const { outbound, unresolved } = await bundle.call('link.show', { id: key });
    const listed = new Set(outbound.map(({ to }) => named(to)));
    const expected = new Set(targets.map(named));
    for (const loose of [...unresolved.map(named), '.'])
      if (!expected.has(loose) || loose === '.') [listed, expected].forEach((each) => each.delete(loose));
    deepStrictEqual(listed, expected);
    for (const target of new Set(targets.filter(isDocument))) {
      const { backlinks } = await bundle.call('link.show', { id: target });
      ok(
        backlinks.some((link) => link.from === named(key)),
        `${target} lacks its link from ${key}`,
      );
    }
  }
}

const collection = fc.uniqueArray(fc.constantFrom(...KEYS), { minLength: 6, maxLength: 14 }).chain((keys) => {
  const key = fc.constantFrom(...keys);
  const page = fc.tuple(
    fc.constantFrom(...HEADERS),
    fc.tuple(key, key, key),
    fc.array(fc.tuple(fc.constantFrom(...BODY_FORMS), key), { maxLength: 6 }),
  );
  const fileOf = (path, [header, named, links]) => {
    const lines = [...links.map(([form, to]) => form(path, to)), '`[[Rope]] [x](deck.md)`', '[[Not written yet]]'];
    return { path, content: isDocument(path) ? `${header(path, named)}${lines.join('\n\n')}\n` : 'pixels' };
  };
  return fc.tuple(...keys.map((path) => page.map((parts) => fileOf(path, parts))));
});
const moves = fc.array(
  fc.tuple(
    fc.nat(),
    fc.boolean(),
    fc.constantFrom(...FOLDERS, 'new/'),
    fc.constantFrom('', 'Rope', 'deck', 'b', 'Line'),
  ),
  { minLength: 6, maxLength: 6 },
);

function moveOf(keys, [pick, whole, folder, name]) {
  const key = keys[pick % keys.length];
  if (whole && key.includes('/')) return { from: `${posix.dirname(key)}/`, to: folder };
  return { from: key, to: folder + (name === '' ? posix.basename(key) : name + posix.extname(key)) };
}

/** `makeBundle()` resolves to a new, empty bundle of the library. */
export async function checkMoves(makeBundle, { seed = 3, runs = Number(process.env.SHEAF_MOVE_RUNS ?? 25) } = {}) {
  let made = 0;
  const property = fc.asyncProperty(collection, moves, async (files, steps) => {
    const bundle = await makeBundle();
    try {
      await bundle.call('import', { files });
      let stored = await contents(bundle);
      for (const step of steps) {
        const move = moveOf([...stored.keys()], step);
        const { result, error } = await bundle.envelope('move', { from: move.from, to: move.to || './' });
        const before = stored;
        stored = await contents(bundle);
        if (error)
          deepStrictEqual([stored, ['ALREADY_EXISTS', 'CONFLICT', 'USAGE'].includes(error.code)], [before, true]);
        else checkMove(before, stored, move, result.warnings ?? []);
        made += Number(result?.changed ?? false);
      }
      await checkIndex(bundle, stored);
      deepStrictEqual((await bundle.call('verify')).problems, []);
    } finally {
      await bundle.close();
    }
  });
  await fc.assert(property, { seed, numRuns: runs, endOnFailure: true });
  ok(made > 2 * runs, `only ${made} moves were made`);
}
