import { readdirSync, readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import ts from 'typescript';
import { root } from './project.js';

const compilerOptions = {
  module: ts.ModuleKind.CommonJS,
  target: ts.ScriptTarget.ES2023,
  removeComments: true,
  noEmitHelpers: true,
};

/** For the bundle's banner: what TypeScript's CommonJS output calls, and where modules tell the launcher that they have run. */
export const IMPORT_HELPERS =
  'const __marks=module.marks??[],__importStar=m=>m,__importDefault=m=>"default"in m?m:{default:m};';

/** What would build, and then fail or load too early when it runs. */
function refuseUnsupported(code, path) {
  const helper = /\b__(?!importStar\b|importDefault\b)[a-z]\w+(?=\()/.exec(code)?.[0];
  if (helper)
    throw new Error(
      `${path} needs TypeScript's helper ${helper}, as for \`export *\` or \`using\`; write it another way`,
    );
  if (code.includes('Promise.resolve().then(() => __importStar('))
    throw new Error(`${path} has an import(); every import is lazy already`);
}

/** A module as CommonJS, in which each import is required at its first use. */
export function withLazyImports(source, path) {
  let code = ts.transpileModule(source, { compilerOptions, fileName: path }).outputText;
  refuseUnsupported(code, path);
  // TypeScript binds each import to a name of its own, such as `keys_js_1`, and reads exports as its properties.
  for (const [declaration, name, loading] of code.matchAll(/^const (\w+_\d+) = (.*require\(".*"\)\)?);$/gm)) {
    const uses = new RegExp(`\\b${name}\\.`, 'g');
    code = code.replace(declaration, `var ${name};`).replace(uses, `(${name} ??= ${loading}).`);
  }
  const unmarked = code.replace('Object.defineProperty(exports, "__esModule", { value: true });', '');
  return unmarked.replaceAll('import.meta.url', 'thisFile.url');
}

/**
 * An esbuild plugin under which each of our modules runs when one of its exports is first used, not when it is
 * imported. A command then pays only for the modules that it reaches, and its code cache holds no others.
 */
export const lazyImports = {
  name: 'lazy-imports',
  setup(builder) {
    const sources = readdirSync(`${root}/src`, { recursive: true })
      .map((path) => `src/${path}`)
      .sort();
    builder.onResolve({ filter: /^\./ }, ({ path, resolveDir, namespace, kind }) => {
      if (namespace !== 'lazy' && kind !== 'entry-point') return undefined;
      return { path: relative(root, resolve(resolveDir, path)).replace(/\.js$/, '.ts'), namespace: 'lazy' };
    });
    builder.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `${withLazyImports(readFileSync(resolve(root, path), 'utf8'), path)}\n__marks[${sources.indexOf(path)}] = 1;`,
      resolveDir: resolve(root, path, '..'),
    }));
  },
};
