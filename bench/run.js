// Measures Sheaf beside each baseline, in turn, in one run. Name groups to run only those: `npm run bench -- sync`.
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';

const GROUPS = [
  'commands',
  'blobs',
  'sync',
  'merges',
  'scripting',
  'finding',
  'folder',
  'work',
  'review',
  'history',
  'server',
  'heavy',
  'postgres',
  'unusual',
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : GROUPS;
const unknown = chosen.find((group) => !GROUPS.includes(group));
if (unknown) throw new Error(`${unknown} is not one of ${GROUPS.join(', ')}`);

const folder = (process.env.SHEAF_TEST_FOLDER = mkdtempSync(join(tmpdir(), 'sheaf-bench-')));
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
try {
  for (const group of chosen) {
    console.log(`\n## ${group}\n`);
    await (await import(`./${group}.js`)).default();
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
