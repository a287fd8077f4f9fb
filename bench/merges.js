// Two edits to known places of documents with many repeats: how often each tool conflicts, and how often it is wrong.
import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { loadSource } from '../scripts/source.js';
import { temporaryFolder, writeFiles } from '../test/support/cli.js';
import { SHAPES, twoEdits } from '../test/sync/known-edits.js';

const CASES = 1000;

/** The merged text, or undefined for a conflict. */
function mergeWithGit(texts, cwd) {
  const { status, stdout } = spawnSync('git', ['merge-file', '-p', 'ours', 'base', 'theirs'], {
    cwd: writeFiles(cwd, texts),
  });
  return status === 0 ? stdout.toString() : undefined;
}

export default async function merges() {
  const { mergeDocuments } = await loadSource('src/document/merge/document.ts');
  const mergeWithSheaf = ({ base, ours, theirs }) =>
    mergeDocuments({ base: Buffer.from(base), ours: Buffer.from(ours), theirs: Buffer.from(theirs) }).text;
  const folder = temporaryFolder();
  console.log('| Document | Sheaf: conflicts | wrong | `git merge-file`: conflicts | wrong |\n|---|---|---|---|---|');
  for (const [name, spell] of Object.entries(SHAPES)) {
    const cases = fc.sample(twoEdits(true), { seed: 1, numRuns: CASES, unbiased: true });
    const shares = [mergeWithSheaf, mergeWithGit].flatMap((merge) => {
      const results = cases.map(({ base, ours, theirs }) =>
        merge({ base: spell(base), ours: spell(ours), theirs: spell(theirs) }, folder),
      );
      const conflicts = results.filter((text) => text === undefined);
      const wrong = results.filter((text, at) => text !== undefined && text !== spell(cases[at].both));
      return [conflicts, wrong].map(({ length }) => `${((100 * length) / CASES).toFixed(1)}%`);
    });
    console.log(`| ${name[0].toUpperCase()}${name.slice(1)} | ${shares.join(' | ')} |`);
  }
}
