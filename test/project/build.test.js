import { ESLint } from 'eslint';
import { describe, expect, test } from 'vitest';
import { withLazyImports } from '../../scripts/lazy-imports.js';
import { root, sourceDigest } from '../../scripts/project.js';
import { temporaryFolder, writeFiles } from '../support/cli.js';

describe('the import rewriter', () => {
  test('loads a module when its export is first used, and once', () => {
    const code = withLazyImports("import { twice } from './math.js'; export const four = () => twice(2);", 'a.ts');
    const [exports, loaded] = [{}, []];
    new Function('exports', 'require', code)(exports, (name) => (loaded.push(name), { twice: (n) => 2 * n }));
    expect(loaded).toEqual([]);
    expect([exports.four(), exports.four(), loaded]).toEqual([4, 4, ['./math.js']]);
  });

  test.each([
    "export * from './b.js';",
    'export function f() { using file = open(); }',
    "export const f = () => import('./b.js');",
  ])('fails the build on %s', (source) => expect(() => withLazyImports(source, 'a.ts')).toThrow(/^a\.ts/));
});

test.each(['src/a.ts', 'src/ui/a.css', 'scripts/lazy-imports.js', 'package-lock.json'])(
  'a change of %s calls for a new build',
  (path) => {
    const files = Object.fromEntries(
      ['src/a.ts', 'scripts/a.js', 'package.json', 'package-lock.json', 'tsconfig.json'].map((name) => [name, '']),
    );
    const folder = writeFiles(temporaryFolder(), { ...files, [path]: 'before' });
    const before = sourceDigest(folder);
    expect(sourceDigest(writeFiles(folder, { [path]: 'after' }))).not.toBe(before);
  },
);

test.each([
  [
    'src/store/store.ts',
    "import { OPERATIONS } from '../operations/table.js';\nexport const table = OPERATIONS;\n",
    'no-restricted-syntax',
  ],
  ['src/operations/table.ts', "export const query = 'SELECT key FROM heads';\n", 'no-restricted-syntax'],
  ['src/git/sync.ts', 'export const database = (snapshot: { sql: object }) => snapshot.sql;\n', 'no-restricted-syntax'],
])('the linter holds %s to its layer', async (filePath, source, rule) => {
  const [{ messages }] = await new ESLint({ cwd: root }).lintText(source, { filePath });
  expect(messages.map(({ ruleId }) => ruleId)).toEqual([expect.stringContaining(rule)]);
});
