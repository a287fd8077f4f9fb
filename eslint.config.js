import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** From the bottom up: a layer imports only from itself and the layers before it. */
const LAYERS = [
  ['base'],
  ['protocol', 'output'],
  ['document'],
  ['store'],
  ['git'],
  ['operations'],
  ['wire'],
  ['client'],
  ['folder'],
  ['server', 'mcp'],
  ['cli', 'commands'],
];

const importsPointOneWay = LAYERS.slice(0, -1).map((layer, at) => ({
  files: layer.map((folder) => `src/${folder}/**`),
  rules: {
    'no-restricted-syntax': [
      'error',
      {
        selector: `:matches(ImportDeclaration, ImportExpression, ExportNamedDeclaration) > Literal[value=/^(\\.\\.\\u002F)+(${LAYERS.slice(
          at + 1,
        )
          .flat()
          .join('|')})\\u002F/]`,
        message: 'Imports point one way: see docs/architecture.md.',
      },
    ],
  },
}));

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
      'max-lines': ['error', 300],
    },
  },
  { files: ['src/commands/main.ts', 'src/index.ts'], rules: { 'no-restricted-globals': ['error', 'console'] } },
  importsPointOneWay,
);
