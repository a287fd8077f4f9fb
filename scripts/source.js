import { mkdtempSync, rmSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { manifest, root } from './project.js';

/** Imports a TypeScript module of the project, for a script that needs its tables. */
export async function loadSource(path) {
  const folder = mkdtempSync(`${root}/node_modules/.sheaf-source-`);
  try {
    await build({
      absWorkingDir: root,
      entryPoints: { entry: path },
      outdir: folder,
      outExtension: { '.js': '.mjs' },
      bundle: true,
      splitting: true,
      platform: 'node',
      format: 'esm',
      packages: 'external',
      define: { SHEAF_VERSION: JSON.stringify(manifest.version) },
    });
    return await import(pathToFileURL(`${folder}/entry.mjs`).href);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
