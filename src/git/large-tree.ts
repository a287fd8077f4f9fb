import { rmSync } from 'node:fs';
import type { Session } from './session.js';

const NO_OBJECT = '0'.repeat(40);

export interface TreeEdit {
  path: string;
  mode: string;
  /** Undefined for a deletion. */
  oid: string | undefined;
}

/**
 * Builds a tree through Git's index, whose work grows with the whole tree, where that of `fast-import` grows with the
 * square of a folder's new files. Undefined where the index refuses or skips a path, as it does some that a tree can hold.
 */
export async function buildLargeTree(
  { git, repository }: Session,
  parent: string | null,
  edits: readonly TreeEdit[],
): Promise<string | undefined> {
  const entries = [
    ...edits.map(({ path, oid }) => (oid !== undefined ? '' : `0 ${NO_OBJECT}\t${path}\0`)),
    ...edits.map(({ path, mode, oid }) => (oid !== undefined ? `${mode} ${oid}\t${path}\0` : '')),
  ];
  const succeeds = async (args: string[], input?: Buffer) => {
    const { status, stderr } = await git.run(args, { input });
    return status === 0 && stderr === '';
  };
  try {
    const filled =
      (await succeeds(['read-tree', parent ?? '--empty'])) &&
      (await succeeds(['update-index', '-z', '--index-info'], Buffer.from(entries.join(''))));
    return filled ? await git.text(['write-tree']) : undefined;
  } finally {
    rmSync(`${repository}/index`, { force: true });
  }
}
