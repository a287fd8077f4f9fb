import { lstatSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { SheafError, usage } from '../base/errors.js';
import { uniqueName } from '../base/files.js';
import { parseKey } from '../document/keys.js';
import { type ExportRecord, isExportRecord } from '../operations/objects/folders.js';

export const RECORD_NAME = '.sheaf-export.json';

function isKey(path: string): boolean {
  try {
    return parseKey(path) === path;
  } catch (error) {
    if (error instanceof SheafError) return false;
    throw error;
  }
}

/** A record that cannot be read is refused: without it, an old file could undo a newer head. */
export function readRecord(folder: string): ExportRecord | undefined {
  const path = `${folder}/${RECORD_NAME}`;
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  let record: unknown;
  try {
    if (stats.isFile()) record = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (!isExportRecord(record) || !Object.keys(record.versions).every(isKey))
    throw usage(`${path} is damaged; remove it to treat the folder as one that was never exported`, {
      details: { path },
    });
  return { store: record.store, prefix: record.prefix, versions: record.versions };
}

export function writeRecord(
  folder: string,
  store: string,
  prefix: string,
  versions: ReadonlyMap<string, string>,
): void {
  const temporary = `${folder}/.sheaf-${uniqueName()}`;
  const record = { store, prefix, versions: Object.fromEntries([...versions].sort(([a], [b]) => (a < b ? -1 : 1))) };
  try {
    writeFileSync(temporary, `${JSON.stringify(record, null, 1)}\n`, { flag: 'wx', flush: true });
    renameSync(temporary, `${folder}/${RECORD_NAME}`);
  } finally {
    rmSync(temporary, { force: true });
  }
}
