import { isUtf8 } from 'node:buffer';
import { rmSync } from 'node:fs';
import { slicesBySize } from '../base/collections.js';
import { SheafError } from '../base/errors.js';
import { readFileChunks } from '../base/files.js';
import { type Content, INLINE_BYTES, type Staging } from '../store/write/staging.js';
import { gitFailure } from './failures.js';
import type { GitRunner } from './runner.js';

const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
export const ABSENT = '000000';
const BYTES_PER_COMMAND = 4 * 1024 * 1024;

/** What a path holds in a commit. */
export interface TreeEntry {
  /** Bytes that are not UTF-8 appear as `\xNN`, which no key can hold. */
  path: string;
  /** `ABSENT` where the path was removed. */
  mode: string;
  oid: string;
}

export interface LoggedCommit {
  author: string;
  /** When it was written, since 1970. */
  seconds: number;
  message: string;
  paths: string[];
}

/** Cuts the output of a command run with `-z`. */
export function splitAtNul(output: Buffer): string[] {
  if (isUtf8(output)) return output.toString().split('\0');
  return output
    .toString('latin1')
    .split('\0')
    .map((field) => {
      const bytes = Buffer.from(field, 'latin1');
      return isUtf8(bytes)
        ? bytes.toString()
        : field.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
    });
}

/** Every path that differs between two commits, as it is in the second. */
export async function changedEntries(git: GitRunner, from: string | null, to: string): Promise<TreeEntry[]> {
  const fields = splitAtNul(
    await git.output(['diff-tree', '-r', '-z', '--no-renames', '--no-abbrev', from ?? EMPTY_TREE, to]),
  );
  const entries: TreeEntry[] = [];
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [, mode = '', , oid = ''] = (fields[at] ?? '').split(' ');
    entries.push({ path: fields[at + 1] ?? '', mode, oid });
  }
  return entries;
}

/** Newest first. */
export async function commitsBetween(git: GitRunner, from: string | null, to: string): Promise<LoggedCommit[]> {
  const flags = [
    '-z',
    '--root',
    '--topo-order',
    '--name-only',
    '--no-renames',
    '--encoding=UTF-8',
    '--format=%x00%an%x00%at%x00%B',
  ];
  const fields = splitAtNul(await git.output(['log', ...flags, from ? `${from}..${to}` : to, '--']));
  const commits: LoggedCommit[] = [];
  for (let at = 0; at < fields.length - 1; at++) {
    const field = fields[at] ?? '';
    // No path is empty, so an empty field starts a commit.
    if (field === '') {
      commits.push({
        author: fields[at + 1] ?? '',
        seconds: Number(fields[at + 2]),
        message: fields[at + 3] ?? '',
        paths: [],
      });
      at += 3;
      continue;
    }
    const paths = commits.at(-1)?.paths;
    // A newline comes before a commit's first path.
    paths?.push(paths.length === 0 ? field.slice(1) : field);
  }
  return commits;
}

/** Each change to one path, oldest first, as the ids of its blob before and after. Merges count against each parent. */
export async function changesOfPath(git: GitRunner, from: string | null, to: string, path: string) {
  const flags = [
    '--reverse',
    '--topo-order',
    '--full-history',
    '-m',
    '--root',
    '--raw',
    '--no-abbrev',
    '--no-renames',
    '--format=%H',
  ];
  const log = await git.text(['log', ...flags, from ? `${from}..${to}` : to, '--', path]);
  const blob = (oid = '') => (/^0+$/.test(oid) ? undefined : oid);
  return [...log.matchAll(/^:\d+ \d+ (\w+) (\w+) /gm)].map(([, before, after]) => ({
    before: blob(before),
    after: blob(after),
  }));
}

/** False also where the older commit is not here at all. */
export async function isAncestor(git: GitRunner, older: string, newer: string): Promise<boolean> {
  if (older === newer) return true;
  const result = await git.run(['merge-base', older, newer]);
  if (result.status === 0 || result.status === 1) return result.stdout.toString().trim() === older;
  if (result.stderr.includes(`Not a valid commit name ${older}`)) return false;
  throw gitFailure(result, false);
}

/** Whether a commit is here with all that it needs, which is so once a ref names it. */
export async function hasCommit(git: GitRunner, commit: string): Promise<boolean> {
  return (await git.text(['for-each-ref', '--format=%(objectname)'])).includes(commit);
}

function idLines(oids: readonly string[]): Buffer {
  return Buffer.from(oids.map((oid) => `${oid}\n`).join(''));
}

function sizeIn(header: string): number {
  const size = /^\w+ blob (\d+)$/.exec(header)?.[1];
  if (size !== undefined) return Number(size);
  throw new SheafError('RUNTIME', `Git is unable to read an object: ${header}`, { details: { reason: 'git' } });
}

/** By their ids. */
export async function blobSizes(git: GitRunner, oids: readonly string[]): Promise<Map<string, number>> {
  const distinct = [...new Set(oids)];
  if (distinct.length === 0) return new Map();
  const headers = (await git.text(['cat-file', '--batch-check', '--buffer'], { input: idLines(distinct) })).split('\n');
  return new Map(distinct.map((oid, at) => [oid, sizeIn(headers[at] ?? oid)]));
}

export function bySize<Item extends { size: number }>(items: readonly Item[]): Generator<Item[]> {
  return slicesBySize(items, ({ size }) => size + 100, BYTES_PER_COMMAND);
}

/** Stages blobs by their ids. simple-git holds a command's whole output, so large ones pass through a file. */
export async function stageBlobs(
  git: GitRunner,
  repository: string,
  staging: Staging,
  blobs: ReadonlyMap<string, number>,
  onProgress: (done: number) => void,
): Promise<Map<string, Content>> {
  const staged = new Map<string, Content>();
  const all = [...blobs].map(([oid, size]) => ({ oid, size }));
  for (const group of bySize(all.filter(({ size }) => size <= INLINE_BYTES))) {
    const output = await git.output(['cat-file', '--batch', '--buffer'], {
      input: idLines(group.map(({ oid }) => oid)),
    });
    let at = 0;
    for (const { oid } of group) {
      const start = output.indexOf('\n', at) + 1;
      const end = start + sizeIn(output.toString('latin1', at, start - 1));
      staged.set(oid, await staging.add(output.subarray(start, end)));
      at = end + 1;
    }
    onProgress(staged.size);
  }
  for (const { oid } of all.filter(({ size }) => size > INLINE_BYTES)) {
    const path = `${repository}/${await git.text(['unpack-file', oid])}`;
    try {
      staged.set(oid, await staging.add(readFileChunks(path)));
    } finally {
      rmSync(path, { force: true });
    }
    onProgress(staged.size);
  }
  return staged;
}
