import { VERSION_PATTERN } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { isFields, itemsOf } from '../../document/header/fields.js';
import { parseKey, usualSpelling } from '../../document/keys.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { files } from '../core/byte-params.js';
import { inScope, outOfScope } from '../core/caller.js';
import { defineWrite, type WriteContext } from '../core/operation.js';
import { flag, folder, invalid, param, required } from '../core/params.js';
import { staleHead } from '../core/preconditions.js';
import { carryOut, decide, earlierVersionsAmong, emptyCounts, type FileChange, keepAside } from './intake.js';

const MOST_KEYS_NAMED = 100;

/** Which store a folder was exported from, and the version of each file then. Paths are below the prefix, in NFC. */
export interface ExportRecord {
  store: string;
  prefix: string;
  versions: Record<string, string>;
  /** The paths among them whose files are no longer there. */
  gone?: string[];
  /** The versions are those of an earlier import, and no export's, so `force` may overrule them. */
  remembered?: boolean;
}

export function isExportRecord(value: unknown): value is ExportRecord {
  if (
    !isFields(value) ||
    typeof value.store !== 'string' ||
    typeof value.prefix !== 'string' ||
    !isFields(value.versions)
  )
    return false;
  if (
    !itemsOf(value.gone).every((path) => typeof path === 'string') ||
    (value.gone !== undefined && !Array.isArray(value.gone))
  )
    return false;
  return Object.values(value.versions).every((version) => typeof version === 'string' && VERSION_PATTERN.test(version));
}

const exported = param<ExportRecord, ExportRecord>(
  'map',
  'What an export of these files wrote: the preconditions',
  (value, name) => {
    if (!isExportRecord(value)) throw invalid(name, 'an object with store, prefix and versions');
    return value;
  },
);

export const importFiles = defineWrite({
  summary: 'Store many files as one atomic write',
  role: 'writer',
  destructive: true,
  slow: true,
  params: {
    prefix: folder('The folder of keys that they go into'),
    force: flag('Replace objects that cannot be merged with their files, unless those were exported'),
    delete: flag('Delete the keys whose exported files are gone'),
    dry_run: flag('Report what would happen, and write nothing'),
    exported,
    files: required(files('The files, each with its path')),
  },
  source: () => 'outside',
  async run(input, context) {
    const { transaction, caller, warn } = context;
    const ownRecord = input.exported?.store === transaction.state.store_id ? input.exported : undefined;
    const prefix = input.prefix ?? ownRecord?.prefix ?? '';
    const versions = new Map(Object.entries(ownRecord?.prefix === prefix ? ownRecord.versions : {}));
    const change = (path: string, content?: Content): FileChange => ({
      key: parseKey(prefix + path),
      content,
      base: versions.get(path.normalize('NFC')),
    });
    const changes = [
      ...(input.delete ? (ownRecord?.gone ?? []) : []).filter((path) => versions.has(path)).map((path) => change(path)),
      ...input.files.map(({ path, content }) => change(path, content)),
    ];
    if (!changes.every(({ key }) => inScope(caller, key))) throw outOfScope(caller);
    const isExport = ownRecord?.prefix === prefix && !ownRecord.remembered;
    if (input.delete && !isExport)
      warn({ code: 'NO_EXPORT', message: 'nothing was deleted, since these files were not exported from here' });
    await transaction.preload(changes.map(({ key }) => key));
    const due = await dueChanges(context, changes, { force: input.force === true, isExport });
    const counts = emptyCounts();
    const changed = [];
    for (const change of due) if (!(await carryOut(transaction, change, change.decision, counts))) changed.push(change);
    await keepAside(transaction, changed);
    const unchanged = input.files.length - counts.added - counts.updated - counts.merged;
    const revision = transaction.changes.length > 0 ? transaction.revision : transaction.state.revision;
    return { ...counts, unchanged, revision, dry_run: input.dry_run };
  },
});

/** The changes to store, once it is known that none of them is in conflict. */
async function dueChanges(
  context: WriteContext,
  changes: FileChange[],
  { force, isExport }: { force: boolean; isExport: boolean },
) {
  const { transaction } = context;
  const due = [];
  const refused = [];
  const seen = new Set<string>();
  const removed = new Set<string>();
  for (const change of changes) {
    const { key, content } = change;
    const object = usualSpelling(key);
    if (content && seen.has(object)) throw twoFilesForOneKey(key);
    (content ? seen : removed).add(object);
    // A file that was renamed from `a.md` to `a.MD` is new, since the deletion of its old name comes first.
    const isRenamed = content && removed.has(object);
    const head = isRenamed ? undefined : await transaction.head(key);
    const decision = await decide(context, isRenamed ? { ...change, base: undefined } : change, head);
    const mayForce = force && (change.base === undefined || !isExport);
    if (decision.verdict === 'store') due.push({ ...change, decision });
    else if (decision.verdict !== 'conflict') continue;
    else if (mayForce) due.push({ ...change, decision: { verdict: 'store' as const, content, merged: false } });
    else refused.push({ ...change, head });
  }
  // With no record, a file that equals an earlier version is an old copy, and no edit.
  const oldCopies = new Set(
    await earlierVersionsAmong(
      transaction,
      refused.filter(({ base }) => base === undefined),
    ),
  );
  refuse(
    refused.filter((change) => !oldCopies.has(change)),
    isExport,
  );
  return due;
}

export function twoFilesForOneKey(key: string): SheafError {
  return new SheafError('CONFLICT', `two files would both be stored as ${key}`, { details: { key, other_key: key } });
}

function refuse(changes: readonly (FileChange & { head: Head | undefined })[], isExport: boolean): void {
  const stale = changes.flatMap(({ key, base, head }) =>
    base === undefined ? [] : { key, expected: base, actual: head?.version ?? null },
  );
  const [first] = stale;
  if (first) {
    const { key, expected, actual } = first;
    const failure = staleHead(key, expected, actual, {
      key,
      count: stale.length,
      stale: stale.slice(0, MOST_KEYS_NAMED),
    });
    const way = isExport
      ? 'save stores the others, and keeps both sides of these'
      : '--force replaces them, and history keeps the heads';
    failure.message = `${key} was edited in the folder and changed in the store, and the two do not merge (${stale.length} in all), so nothing was written; ${way}`;
    throw failure;
  }
  const keys = changes.map(({ key }) => key);
  if (keys.length === 0) return;
  throw new SheafError(
    'CONFLICT',
    `${keys[0]} is stored with other bytes (${keys.length} in all), so nothing was written; --force replaces them`,
    {
      details: { count: keys.length, keys: keys.slice(0, MOST_KEYS_NAMED) },
      help: ['import', '--help'],
    },
  );
}
