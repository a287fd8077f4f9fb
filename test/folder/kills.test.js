// A command is killed at each of its steps in turn. What follows is chosen to go wrong if the folder's state lies.
import { expect, test } from 'vitest';
import { temporaryFolder, writeFiles } from '../support/cli.js';
import { lines, underStrace, Working } from './support.js';

const ABC = lines('a', 'b', 'c');

async function copyOf(working) {
  const copy = new Working(temporaryFolder());
  await working.sh(`cp -a . ${copy.dir}`);
  return copy;
}

test.each(['rename', 'link', 'unlink', 'fsync'])('files that follow their heads, killed at any %s', async (call) => {
  const original = await Working.of({ 'changed.md': ABC, 'old/removed': '0', idle: '0' });
  await original.setHead('changed.md', lines('a', 'b', 'C'));
  await original.setHead('new/added', '0');
  await original.behindItsBack('delete', 'old/removed', '');
  let at = 1;
  for (let wasKilled = true; wasKilled; at++) {
    const working = await copyOf(original);
    wasKilled = await underStrace(working, call, at, ['save']);
    await working.setHead('changed.md', ABC);
    // The file may be absent, between its old version and its new one.
    const isEdited = (await working.shell('sed -i s/a/A/ changed.md')).status === 0;
    expect(await working.ok(['save'])).toMatchObject({ added: 0, deleted: 0 });
    expect(working.files).toEqual({ 'changed.md': isEdited ? lines('A', 'b', 'c') : ABC, 'new/added': '0', idle: '0' });
  }
  expect(at).toBeGreaterThan(2);
});

test('edits on their way in, killed at any fsync', async () => {
  const original = await Working.of({ a: '0' });
  let landed = 0;
  for (let at = 1, wasKilled = true; wasKilled; at++) {
    const working = await copyOf(original);
    writeFiles(working.dir, { a: 'edit' });
    wasKilled = await underStrace(working, 'fsync', at, ['save']);
    // The edit is taken back by hand, so it must not return from a head that it had reached.
    writeFiles(working.dir, { a: '0' });
    landed += (await working.ok(['save'])).updated;
    expect([working.files, await working.text('a')]).toEqual([{ a: '0' }, '0']);
  }
  expect(landed).toBeGreaterThan(1);
});
