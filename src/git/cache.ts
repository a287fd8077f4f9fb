import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRepository, handOver, type Layout } from '../store/layout.js';

// These outrank the user's global settings, which must neither change bytes nor run hooks here.
const CONFIG = `[core]
	repositoryformatversion = 0
	bare = true
	hooksPath = /dev/null
	ignoreCase = false
	precomposeUnicode = false
	protectNTFS = false
	fsmonitor = false
	logAllRefUpdates = false
	compression = 1
	bigFileThreshold = 8m
[fetch]
	unpackLimit = 1
[fastimport]
	unpackLimit = 0
[gc]
	auto = 0
[maintenance]
	auto = false
[push]
	gpgSign = false
	followTags = false
	negotiate = false
[log]
	showSignature = false
	follow = false
[color]
	ui = false
[diff]
	orderFile = /dev/null
	ignoreSubmodules = none
`;

const LEFTOVER = /\.lock$|\.keep$|^tmp_|^\.tmp-|^\.merge_file_|^fast_import_crash_|^outgoing-/;

/** Readies the private repository, and clears what a killed sync left in it. The caller holds the sync mutex. */
export function prepareCache({ repository: path }: Layout): void {
  createRepository(path);
  if (!existsSync(`${path}/config`) || readFileSync(`${path}/config`, 'utf8') !== CONFIG)
    writeFileSync(`${path}/config`, CONFIG);
  for (const folder of [path, `${path}/refs/sheaf`, `${path}/objects/pack`]) {
    mkdirSync(folder, { recursive: true });
    for (const name of readdirSync(folder)) if (LEFTOVER.test(name)) rmSync(`${folder}/${name}`, { force: true });
  }
}

/** The private repository holds nothing that a fetch cannot bring back. The caller holds the sync mutex. */
export function emptyCache(layout: Layout): void {
  for (const name of ['HEAD', 'refs', 'packed-refs', 'objects', 'shallow'])
    rmSync(`${layout.repository}/${name}`, { recursive: true, force: true });
  prepareCache(layout);
  handOver(layout, layout.repository);
}

export function countPacks(path: string): number {
  return readdirSync(`${path}/objects/pack`).filter((name) => name.endsWith('.pack')).length;
}
