import { writeFileSync } from 'node:fs';
import { bundleOf, documentOf, idOf } from './corpus.js';
import { againstEmptyNode, timeSheaf } from './measure.js';
import { atMost, header } from './report.js';

const DOCUMENTS = 2000;

export default async function commands() {
  const bundle = bundleOf(DOCUMENTS);
  timeSheaf(bundle, ['member', 'add', 'ops', '--role', 'admin']);
  timeSheaf(bundle, ['member', 'add', 'nightly', '--role', 'writer']);
  const promote = (key, content) => {
    writeFileSync(`${bundle}/input`, content);
    return ['promote', 'input', '--doc-key', key, '--force'];
  };
  const measure = (work, args, limit) => againstEmptyNode(work, bundle, args, atMost(limit));
  header();
  await measure('`doc read --out -`', (round) => ['doc', 'read', idOf(round), '--out', '-'], 1.4);
  await measure('`pull`', (round) => ['pull', '--doc-key', `${idOf(round)}.md`, '--out', '-'], 1.4);
  await measure('`member list`', ['member', 'list'], 1.4);
  await measure('`doc update` of a field', (round) => ['doc', 'update', idOf(round), '--set', `round=${round}`], 1.8);
  await measure('`doc update` of the body', (round) => ['doc', 'update', idOf(round), '--append', 'More.'], 1.8);
  await measure('`promote` of a 2 KB blob', (round) => promote('small.txt', documentOf(round, DOCUMENTS, 1)), 1.8);
  await measure(
    '`promote` of a 2 KB document',
    (round) => promote('area-1/new.md', documentOf(round, DOCUMENTS, 2)),
    1.8,
  );
  await measure(
    '`member set-role`',
    (round) => ['member', 'set-role', 'nightly', round % 2 ? 'reader' : 'writer'],
    1.8,
  );
}
