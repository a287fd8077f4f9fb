import { groupBy, slices } from '../../base/collections.js';
import type { LogEntry } from '../../output/review.js';
import { actorsOf } from '../../store/queries/authors.js';
import {
  changesAfter,
  changesIn,
  keysAtEnds,
  latestRevisions,
  type LoggedChange,
  reachesOutside,
  REVISIONS_AT_ONCE,
} from '../../store/queries/log.js';
import type { Snapshot } from '../../store/snapshot.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { cursorFor, pageSize, PAGING, placeOf } from '../core/paging.js';
import { flag, required } from '../core/params.js';
import { BYTES_PER_PAGE, bytesToCompare, type KeySides, MOST_PATCH_CHARACTERS, patchOf } from './patches.js';
import { CHANGE_FILTERS, checkOrder, checkStart, filterOf, PERIOD } from './period.js';

const KEYS_PER_PAGE = 5000;

export const changes = defineRead({
  summary: 'List what has changed after a revision or a time, oldest first, in whole revisions',
  role: 'reader',
  params: { ...CHANGE_FILTERS, since: required(PERIOD.since), ...PAGING },
  scans: true,
  async run(input, { snapshot, caller }) {
    const filter = await filterOf(snapshot, caller, input);
    const [since] = placeOf<[number]>(input, filter.since);
    checkStart(snapshot, since, filter.floor, 'changes');
    const { rows, count } = await changesAfter(snapshot, { ...filter, since }, pageSize(input));
    const revision = rows.at(-1)?.revision ?? Math.max(since, filter.until);
    return { count, changes: rows, revision, next_cursor: count > rows.length ? cursorFor(revision) : undefined };
  },
});

async function logRow({ snapshot, caller }: ReadContext, all: readonly LoggedChange[], by?: string): Promise<LogEntry> {
  const latest = all.reduce((a, b) => ((b.made_at ?? '') > (a.made_at ?? '') ? b : a));
  const { revision, timestamp, command, made_at } = latest;
  const actor = by ?? latest.actor;
  const message = latest.revision_message ?? [...new Set(all.flatMap((change) => change.message ?? []))].join('; ');
  // A message may tell of any key of its write.
  const isHidden = message !== '' && caller.scope !== '' && (await reachesOutside(snapshot, revision, caller.scope));
  const row = {
    revision,
    timestamp,
    actor,
    command,
    message: isHidden ? null : message || null,
    keys: all.map(({ key }) => key),
  };
  if (all.every(({ author, others }) => (author ?? others) === null)) return row;
  return { ...row, actors: [...new Set([actor, ...all.flatMap(actorsOf)])], ...(made_at !== null && { made_at }) };
}

async function patchOfRevision(snapshot: Snapshot, all: readonly LoggedChange[]): Promise<string> {
  const side = async (version: string | null) =>
    version === null ? undefined : { version, size: (await snapshot.sizeOf(version)) ?? 0 };
  let patch = '';
  for (const { key, action, revision, version, old_version } of all) {
    if (patch.length > MOST_PATCH_CHARACTERS)
      return `${patch}# the rest is left out; see sheaf diff --since ${revision - 1} --until ${revision}\n`;
    const isKnown = action === 'created' || old_version !== null;
    patch += isKnown
      ? await patchOf(snapshot, { key, before: await side(old_version), after: await side(version) })
      : `# history no longer has ${key} as it was before\n`;
  }
  return patch;
}

export const log = defineRead({
  summary: 'List writes, newest first: who changed which keys, when and why',
  role: 'reader',
  params: { ...CHANGE_FILTERS, patch: flag("Add each write's diff"), ...PAGING },
  check: checkOrder,
  scans: true,
  async run(input, context): Promise<{ revisions: LogEntry[]; next_cursor?: string }> {
    const { snapshot, caller, warn } = context;
    const filter = await filterOf(snapshot, caller, input);
    const { floor } = filter;
    if (input.since !== undefined) checkStart(snapshot, filter.since, floor);
    // A cursor keeps the start, which a span would move.
    const [since, until] = placeOf<[number, number]>(input, Math.max(filter.since, floor), filter.until);
    const size = pageSize(input);
    const notBefore = input.cursor === undefined ? filter.notBefore : undefined;
    const found = await latestRevisions(snapshot, { ...filter, since, until, notBefore }, size + 1);
    const revisions: LogEntry[] = [];
    const cut = () => ({ revisions, next_cursor: cursorFor(since, (revisions.at(-1)?.revision ?? 1) - 1) });
    let characters = 0;
    for (const some of slices(found.slice(0, size), REVISIONS_AT_ONCE)) {
      for (const own of groupBy(await changesIn(snapshot, some, filter), ({ revision }) => revision).values()) {
        if (characters > BYTES_PER_PAGE) return cut();
        const row = await logRow(context, own, input.by);
        if (input.patch) row.patch = await patchOfRevision(snapshot, own);
        characters += row.patch?.length ?? 0;
        revisions.push(row);
      }
    }
    if (found.length > size) return cut();
    if (floor > filter.since)
      warn({
        code: 'HISTORY_DROPPED',
        message: `the log starts after revision ${floor}, since gc has dropped what came before`,
      });
    return { revisions };
  },
});

export const diff = defineRead({
  summary: 'Show one unified diff of all that has changed in a period, which git apply takes',
  role: 'reader',
  params: { ...PERIOD, since: required(PERIOD.since), prefix: CHANGE_FILTERS.prefix, cursor: PAGING.cursor },
  scans: true,
  async run(input, { snapshot, caller }) {
    const filter = await filterOf(snapshot, caller, input);
    const [since, until, after] = placeOf<[number, number, string]>(input, filter.since, filter.until, '');
    for (const end of [since, until]) checkStart(snapshot, end, filter.floor);
    const found = await keysAtEnds(snapshot, { ...filter, since, until }, after, KEYS_PER_PAGE);
    const side = (version: string | null, size: number | null) =>
      version === null ? undefined : { version, size: size ?? 0 };
    const page: KeySides[] = [];
    let bytes = 0;
    for (const row of found) {
      if (bytes > BYTES_PER_PAGE) break;
      const sides = { key: row.key, before: side(row.old_version, row.old_size), after: side(row.version, row.size) };
      bytes += bytesToCompare(sides);
      page.push(sides);
    }
    const patches = (await Promise.all(page.map((sides) => patchOf(snapshot, sides)))).filter(Boolean);
    const hasMore = page.length < found.length || found.length === KEYS_PER_PAGE;
    const next_cursor = hasMore ? cursorFor(since, until, page.at(-1)?.key ?? '') : undefined;
    return { since, until, count: patches.length, diff: patches.join(''), next_cursor };
  },
});
