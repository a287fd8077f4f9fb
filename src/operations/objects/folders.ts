import { VERSION_PATTERN } from '../../base/digest.js';
import { SheafError } from '../../base/errors.js';
import { isFields, itemsOf } from '../../document/header/fields.js';
import { parseKey, usualSpelling } from '../../document/keys.js';
import { defaultType } from '../../document/media-type.js';
import { reconcile } from '../../document/merge/reconcile.js';
import { objectsUnder } from '../../store/queries/objects.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import { files } from '../core/byte-params.js';
import { inScope, outOfScope } from '../core/caller.js';
import { defineRead, defineWrite, type WriteContext } from '../core/operation.js';
import { flag, folder, invalid, param, required } from '../core/params.js';
import { staleHead } from '../core/preconditions.js';

const MOST_KEYS_NAMED = 100;

/** Which store a folder was exported from, and the version of each file then. Paths are below the prefix, in NFC. */
export interface ExportRecord {
  store: string;
  prefix: string;
  versions: Record<string, string>;
  /** The paths among them whose files are no longer there. */
  gone?: string[];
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

interface Step {
  key: string;
  /** Undefined for a deletion. */
  content: Content | undefined;
  /** The version that the export wrote for this file. */
  expected: string | undefined;
}

export const importFiles = defineWrite({
  summary: 'Store many files as one atomic write',
  role: 'writer',
  destructive: true,
  slow: true,
  params: {
    prefix: folder('The folder of keys that they go into'),
    force: flag('Replace objects whose bytes differ, where no export says what they should be'),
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
    const step = (path: string, content?: Content): Step => ({
      key: parseKey(prefix + path),
      content,
      expected: versions.get(path.normalize('NFC')),
    });
    const steps = [
      ...(input.delete ? (ownRecord?.gone ?? []) : []).filter((path) => versions.has(path)).map((path) => step(path)),
      ...input.files.map(({ path, content }) => step(path, content)),
    ];
    if (!steps.every(({ key }) => inScope(caller, key))) throw outOfScope(caller);
    if (input.delete && versions.size === 0)
      warn({ code: 'NO_EXPORT', message: 'nothing was deleted, since these files were not exported from here' });
    await transaction.preload(steps.map(({ key }) => key));
    const due = await dueSteps(context, steps, input.force === true);
    const counts = { added: 0, updated: 0, deleted: 0, unchanged: input.files.length };
    for (const { key, content, head } of due) {
      if (content) await transaction.put(key, content, head?.content_type ?? defaultType(key));
      else await transaction.remove(key);
      if (!content) counts.deleted++;
      else if (head) counts.updated++;
      else counts.added++;
    }
    counts.unchanged -= counts.added + counts.updated;
    const revision = due.length > 0 ? transaction.revision : transaction.state.revision;
    return { ...counts, revision, dry_run: input.dry_run, used_export: ownRecord?.prefix === prefix };
  },
});

/** The steps that change something, once it is known that all of them may. */
async function dueSteps(
  { transaction }: WriteContext,
  steps: Step[],
  force: boolean,
): Promise<(Omit<Step, 'expected'> & { head: Head | undefined })[]> {
  const due = [];
  const stale = [];
  const differing = [];
  const seen = new Set<string>();
  const removed = new Set<string>();
  for (const step of steps) {
    const { key, content } = step;
    const object = usualSpelling(key);
    if (content && seen.has(object)) {
      throw new SheafError('CONFLICT', `two files would both be stored as ${key}`, {
        details: { key, other_key: key },
      });
    }
    (content ? seen : removed).add(object);
    // A file that was renamed from `a.md` to `a.MD` is new, since the deletion of its old name comes first.
    const renamed = content && removed.has(object);
    const head = renamed ? undefined : await transaction.head(key);
    const expected = renamed ? undefined : step.expected;
    const verdict = reconcile(key, { base: expected, ours: content?.version, theirs: head?.version });
    // Equal bytes are still offered to the store, since that repairs them where they are damaged.
    if (verdict === 'agreed' && content) transaction.keep(content);
    // A file that was not edited has nothing to say about a head that has moved on.
    if (verdict === 'agreed' || verdict === 'theirs') continue;
    if (verdict === 'ours' || (expected === undefined && force)) due.push({ key, content, head });
    else if (expected === undefined) differing.push(key);
    else stale.push({ key, expected, actual: head?.version ?? null });
  }
  const [first] = stale;
  if (first)
    throw staleHead(first.key, first.expected, first.actual, {
      key: first.key,
      count: stale.length,
      stale: stale.slice(0, MOST_KEYS_NAMED),
    });
  if (differing.length === 0) return due;
  throw new SheafError(
    'CONFLICT',
    `${differing[0]} is stored with other bytes (${differing.length} in all), so nothing was written; --force replaces them`,
    {
      details: { count: differing.length, keys: differing.slice(0, MOST_KEYS_NAMED) },
      help: ['import', '--help'],
    },
  );
}

export const exportManifest = defineRead({
  summary: 'List every object under a folder with its version, at one revision',
  role: 'reader',
  params: { prefix: folder('The folder of keys to export; it is taken off their paths') },
  scans: true,
  async run({ prefix = '' }, { snapshot, caller }) {
    const { store_id: store, revision } = snapshot.state;
    return { store, prefix, revision, objects: await objectsUnder(snapshot, [prefix, caller.scope]) };
  },
});
