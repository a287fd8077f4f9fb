import { groupBy } from '../../base/collections.js';
import { compareText } from '../../document/header/ordering.js';
import { cycleFrom, knotsIn } from '../../document/kinds/cycles.js';
import { KIND_TYPE, MEMBER } from '../../document/kinds/kind.js';
import { refViolation } from '../../document/kinds/standing.js';
import { documentRows } from '../../store/queries/documents.js';
import { type KindProblem, ownProblems, unchangedSince, waitsFrom, wrongRefs } from '../../store/queries/governed.js';
import { kindsOf } from '../../store/queries/kinds.js';
import type { Snapshot } from '../../store/snapshot.js';

const MOST_IDS_NAMED = 5000;

/**
 * The documents that break their kinds, and the kinds that are wrong themselves, by id. A ref whose target is missing
 * is an unresolved link, and is not among these. Nothing outside `scope` counts.
 */
export async function kindProblems(
  snapshot: Snapshot,
  scope: string,
  only?: readonly string[],
): Promise<KindProblem[]> {
  const kinds = await kindsOf(snapshot);
  if (kinds.all.length === 0) return [];
  const which = { scope, ids: only && only.length <= MOST_IDS_NAMED ? only : undefined };
  const members = (await snapshot.roster()).members.map(({ name }) => name);
  const found = await ownProblems(snapshot, which);
  for (const { id, faults } of kinds.all)
    if (faults.length > 0 && id.startsWith(scope))
      found.push({
        id,
        type: KIND_TYPE,
        problem: `it governs nothing: ${faults.map(({ message }) => message).join('. ')}`,
      });
  for (const ref of await wrongRefs(snapshot, which, members))
    found.push({
      id: ref.source,
      type: ref.type,
      problem: refViolation(ref, ref.wanted === MEMBER ? '' : whyNot(ref.found)).message,
    });

  const waits = await waitsFrom(snapshot, which.ids, scope);
  for (const knot of knotsIn(waits)) {
    const [first = ''] = [...knot].sort(compareText);
    const problem = `it waits in a cycle: ${cycleFrom(waits, first, waits.get(first)?.find((id) => knot.has(id)) ?? first)}`;
    for (const { id, type } of await documentRows(snapshot, [...knot])) found.push({ id, type: type ?? '', problem });
  }
  const wanted = only && new Set(only);
  return Array.from(
    groupBy(
      found.filter(({ id }) => wanted?.has(id) ?? true),
      ({ id }) => id,
    ),
    ([id, own]) => ({
      id,
      type: own[0]?.type ?? '',
      problem: own.map(({ problem }) => problem).join('. '),
    }),
  ).sort((a, b) => compareText(a.id, b.id));
}

/** What is wrong with the target of a ref, as the end of a message. */
export function whyNot(type: string | null): string {
  return type === null ? '; that document has no type' : `; that is a ${type}`;
}

/** The documents whose kinds say that they are stale by now, each with the time from which it is. */
export async function staleByKind(
  snapshot: Snapshot,
  scope: string,
  now: number,
): Promise<{ id: string; stale_at: number }[]> {
  const stale = [];
  for (const { kind } of (await kindsOf(snapshot)).all) {
    if (kind?.freshForMs === undefined) continue;
    const { governs, freshForMs } = kind;
    const rows = await unchangedSince(snapshot, governs, now - freshForMs, scope);
    stale.push(rows.map(({ id, timestamp }) => ({ id, stale_at: Date.parse(timestamp) + freshForMs })));
  }
  return stale.flat();
}
