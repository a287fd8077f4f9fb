import { lstatSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { type ExportRecord, isExportRecord } from '../operations/folders.js';
import { usage } from '../output/errors.js';
import { uniqueName } from '../store/files.js';

export const RECORD_NAME = '.sheaf-export.json';

/** A record that cannot be read is refused: without it, an old file could undo a newer head. */
export function readRecord(folder: string): ExportRecord | undefined {
  const path = `${folder}/${RECORD_NAME}`;
  if (!lstatSync(path, { throwIfNoEntry: false })) return undefined;
  let record: unknown;
  try {
    record = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (!isExportRecord(record))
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
  writeFileSync(temporary, `${JSON.stringify({ store, prefix, versions: Object.fromEntries(versions) }, null, 1)}\n`, {
    flag: 'wx',
  });
  renameSync(temporary, `${folder}/${RECORD_NAME}`);
}
