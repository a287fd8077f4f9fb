// Builds dist/: the CLI, the library and the threads as CommonJS bundles, the packages that they share, and the types.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { IMPORT_HELPERS, lazyImports } from './lazy-imports.js';
import { manifest, root, sourceDigest } from './project.js';
import { loadSource } from './source.js';

/** Each is a file of its own, so that a command reads only the ones that it uses. */
const SEPARATE = {
  yaml: ['yaml'],
  markdown: ['markdown-it', 'markdown-it-footnote'],
  toml: ['toml-eslint-parser'],
  html: ['xss', 'github-slugger'],
  stems: ['porter2'],
  rows: ['csv-stringify/sync', 'string-width'],
  ignore: ['ignore'],
  schema: ['@cfworker/json-schema'],
  patterns: ['re2js'],
  mime: ['mime'],
  diff: ['diff'],
  git: ['simple-git'],
  yargs: ['yargs'],
  hono: ['hono', '@hono/node-server', '@hono/node-server/utils/response'],
  mcp: ['@modelcontextprotocol/server', '@modelcontextprotocol/server/stdio'],
  pg: ['pg'],
  proxy: ['https-proxy-agent', 'proxy-from-env'],
};

/** The one export that Sheaf uses. A lazy import would otherwise bring in the whole package. */
const ONLY_EXPORT = { '@noble/hashes/sha2.js': 'sha256', '@toon-format/toon': 'encode' };

const common = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'node20',
  write: false,
  metafile: true,
  logLevel: 'warning',
  legalComments: 'none',
  define: { SHEAF_VERSION: JSON.stringify(manifest.version) },
};

const commonJs = {
  ...common,
  format: 'cjs',
  minify: !process.env.SHEAF_READABLE_BUILD,
  mainFields: ['module', 'main'],
  external: ['pg-native', '@parcel/watcher'],
  // The same parser: its build for Node reads a debugging variable from the environment at every token.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  supported: { 'dynamic-import': false },
  define: { ...common.define, 'import.meta.url': 'thisFile.url' },
};

const THIS_FILE = 'const thisFile={get url(){return require("node:url").pathToFileURL(__filename).href}};';

/** Replaces the modules that `sourceOf` has an answer for. */
function replacing(sourceOf) {
  return {
    name: 'replace',
    setup(builder) {
      builder.onResolve({ filter: /./ }, ({ path, namespace }) => {
        if (namespace === 'replaced') return path in ONLY_EXPORT ? undefined : { path, external: true };
        return sourceOf(path) === undefined ? undefined : { path, namespace: 'replaced' };
      });
      builder.onLoad({ filter: /./, namespace: 'replaced' }, ({ path }) => ({
        contents: sourceOf(path),
        resolveDir: root,
      }));
    },
  };
}

/** The addon stays where npm compiled it. Trying the two usual places first saves a millisecond of searching. */
const LOAD_ADDON = `module.exports = () => {
  const addon = 'better-sqlite3/build/Release/better_sqlite3.node';
  const dist = __filename.slice(0, __filename.lastIndexOf('/'));
  const path = [dist + '/../node_modules/' + addon, dist + '/../../' + addon].find(require('node:fs').existsSync);
  if (path === undefined) return require(addon);
  const loaded = { exports: {} };
  process.dlopen(loaded, path);
  return loaded.exports;
}`;

function replacementOf(path) {
  if (path === 'bindings') return LOAD_ADDON;
  if (path in ONLY_EXPORT) return `export { ${ONLY_EXPORT[path]} } from '${path}'`;
  const [file] = Object.entries(SEPARATE).find(([, packages]) => packages.includes(path)) ?? [];
  return file && `module.exports = require("./${file}.cjs")[${JSON.stringify(path)}]`;
}

const bundled = new Set();

async function bundle(options) {
  const { outputFiles, metafile } = await build(options);
  for (const input of Object.keys(metafile.inputs)) {
    const folder = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input)?.[0];
    if (folder) bundled.add(folder);
  }
  return outputFiles[0].text;
}

/** The launcher reads scripts as Latin-1, which is fastest, so they hold only ASCII. */
function launchable(code) {
  const ascii = code.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `"use strict";${THIS_FILE}${ascii}`;
}

function ownCode(entry) {
  return bundle({
    ...commonJs,
    entryPoints: [entry],
    banner: { js: IMPORT_HELPERS },
    plugins: [replacing(replacementOf), lazyImports],
    // The same parser, without the loading of configuration files.
    alias: { 'yargs-parser': './node_modules/yargs-parser/browser.js' },
  });
}

/** An ES module with the exports of the library's bundle. */
async function libraryEntry() {
  const names = Object.keys(await loadSource('src/index.ts')).join(', ');
  return `import { createRequire } from 'node:module';\nexport const { ${names} } = createRequire(import.meta.url)('./library.cjs');\n`;
}

function separateLibrary(packages) {
  const imports = packages.map((name, at) => `import * as m${at} from ${JSON.stringify(name)};`).join('');
  const entries = packages.map((name, at) => `${JSON.stringify(name)}: m${at}`).join(',');
  return bundle({
    ...commonJs,
    stdin: { contents: `${imports}module.exports = {${entries}}`, resolveDir: root },
  });
}

function licences() {
  const notices = [...bundled].sort().map((folder) => {
    const file = readdirSync(`${root}/${folder}`).find((name) => /^licen[cs]e/i.test(name));
    const { name, version, license } = JSON.parse(readFileSync(`${root}/${folder}/package.json`, 'utf8'));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(`${root}/${folder}/${file}`, 'utf8').trim() : ''}\n`;
  });
  return `The scripts in this folder include these packages.\n\n${notices.join('\n-----\n\n')}`;
}

const ENTRIES = {
  'cli.cjs': './src/commands/main.ts',
  'save-cache.cjs': './src/cli/save-cache.ts',
  'library.cjs': './src/index.ts',
  'index-worker.cjs': './src/store/index/index-worker.ts',
  'server-worker.cjs': './src/server/server-worker.ts',
};

const files = { 'index.js': await libraryEntry() };
for (const [name, entry] of Object.entries(ENTRIES)) files[name] = launchable(await ownCode(entry));
for (const [name, packages] of Object.entries(SEPARATE))
  files[`${name}.cjs`] = launchable(await separateLibrary(packages));
files['THIRD-PARTY-LICENSES.txt'] = licences();

const buildId = createHash('sha256').update(JSON.stringify(files)).digest('hex').slice(0, 16);
const commands = (await loadSource('src/commands/index.ts')).COMMANDS.map(({ name }) => name).sort(
  (a, b) => b.length - a.length,
);
files['cli.cjs'] = `//|${buildId}|${commands.join('|')}\n${files['cli.cjs']}`;
files['.source-digest'] = sourceDigest();

const next = `${root}/dist.next`;
rmSync(next, { recursive: true, force: true });
mkdirSync(next);
for (const [name, text] of Object.entries(files)) writeFileSync(`${next}/${name}`, text);
execFileSync(
  process.execPath,
  ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck', '--outDir', `${next}/types`],
  { cwd: root, stdio: ['ignore', 2, 2] },
);
// The declarations use Node's types, which TypeScript does not load unless it is asked to.
const entry = `${next}/types/index.d.ts`;
writeFileSync(entry, `/// <reference types="node" />\n${readFileSync(entry, 'utf8')}`);
rmSync(`${root}/dist`, { recursive: true, force: true });
renameSync(next, `${root}/dist`);
