import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** From the bottom up. A folder imports only from itself and from the rows before its own. */
const LAYERS = [
  ['base'],
  ['protocol'],
  ['output', 'document'],
  ['store'],
  ['git'],
  ['operations'],
  ['wire'],
  ['client', 'server'],
  ['folder', 'mcp'],
  ['cli'],
  ['commands'],
];

const IMPORT = ':matches(ImportDeclaration, ExportNamedDeclaration) > Literal';
/** A selector cannot hold a slash. */
const pattern = (text) => `/${text.replaceAll('/', '\\u002F')}/`;

const EVERYWHERE = [
  { selector: 'ImportExpression, ExportAllDeclaration', message: 'The build makes named imports lazy; use those.' },
  {
    selector: ':not(ExpressionStatement, ForStatement, SequenceExpression) > AssignmentExpression',
    message: 'An assignment is a statement of its own.',
  },
];

const SQL = String.raw`\b(?:SELECT .* FROM|INSERT INTO|DELETE FROM|UPDATE \w+ SET)\b`;

const OUTSIDE_THE_STORE = [
  `MemberExpression > Identifier.property[name=/^(?:sql|unbuffered|sqlForKinds|backend)$/]`,
  `ObjectPattern > Property > Identifier.key[name=/^(?:sql|unbuffered|sqlForKinds|backend)$/]`,
  `${IMPORT}[value=${pattern(String.raw`/store/(?:backend\.js|schema\.js|queries/fragments\.js|sqlite/|postgres/)|^(?:pg|better-sqlite3)$`)}]`,
  `Literal[value=/${SQL}/]`,
  `TemplateElement[value.raw=/${SQL}/]`,
].map((selector) => ({ selector, message: 'Only the store knows tables: call a named query.' }));

const IN_A_BROWSER = [
  {
    selector: `${IMPORT}[value=/^node:/], Identifier[name='Buffer']`,
    message: 'The protocol must run in a browser too.',
  },
];

function rulesOf(files, above, more) {
  const upwards = {
    selector: `${IMPORT}[value=${pattern(String.raw`^(?:\.\.?/)+(?:${above.join('|')})/`)}]`,
    message: 'Imports point one way: see docs/architecture.md.',
  };
  return { files: [files], rules: { 'no-restricted-syntax': ['error', ...EVERYWHERE, upwards, ...more] } };
}

const layers = LAYERS.flatMap((row, at) =>
  row.map((folder) => {
    const above = LAYERS.slice(at)
      .flat()
      .filter((other) => other !== folder);
    const more = { store: [], protocol: [...OUTSIDE_THE_STORE, ...IN_A_BROWSER] }[folder] ?? OUTSIDE_THE_STORE;
    return rulesOf(`src/${folder}/**`, above.length > 0 ? above : ['none'], more);
  }),
);

export default defineConfig(
  { ignores: ['dist', 'dist.next'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true, allowNullish: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/no-meaningless-void-operator': 'off',
      // Contexts are plain objects of closures, which are meant to be destructured.
      '@typescript-eslint/unbound-method': 'off',
      // It cannot see that callbacks change variables.
      '@typescript-eslint/no-unnecessary-condition': 'off',
      'no-restricted-globals': [
        'error',
        { name: 'process', message: 'Only the entry files touch process.' },
        'console',
      ],
      // It takes a chained call that returns `this` for another object.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      'no-nested-ternary': 'error',
      'max-lines': ['error', 300],
    },
  },
  { files: ['src/commands/main.ts', 'src/index.ts'], rules: { 'no-restricted-globals': ['error', 'console'] } },
  layers,
  rulesOf('src/index.ts', ['server', 'mcp', 'cli', 'commands'], OUTSIDE_THE_STORE),
);
