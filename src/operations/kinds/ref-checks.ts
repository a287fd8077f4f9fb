import { addTo } from '../../base/collections.js';
import type { Fields } from '../../document/header/fields.js';
import { idOf, keyOfId } from '../../document/keys.js';
import { cycleFrom, knotsIn } from '../../document/kinds/cycles.js';
import { type Kind, MEMBER } from '../../document/kinds/kind.js';
import { type Ref, refsOf, refViolation } from '../../document/kinds/standing.js';
import type { Violation } from '../../document/kinds/violation.js';
import { listed } from '../../document/kinds/wording.js';
import { labelOf } from '../../document/reading.js';
import { refsTo, waitsFrom } from '../../store/queries/governed.js';
import type { Transaction } from '../../store/write/transaction.js';
import { fieldsOfHead } from '../core/headers.js';
import { whyNot } from './problems.js';

/** A document as a write leaves it, beside what it was. */
export interface Revised {
  key: string;
  kind: Kind | undefined;
  fields: Fields;
  /** Undefined for a new one. */
  before: { key: string; fields: Fields } | undefined;
  /** Its refs have only been rewritten to follow a move. */
  isRelinked: boolean;
}

export type KeyedViolation = Violation & { key: string };

const typeOf = (fields: Fields | undefined) => (fields ? labelOf(fields, 'type') : null);

function addedRefs({ kind, fields, before, isRelinked }: Revised): Ref[] {
  if (!kind || kind.refs.size === 0 || (isRelinked && before)) return [];
  const had = before && typeOf(before.fields) === kind.governs ? refsOf(kind, before.fields) : [];
  const known = new Set(had.map(({ field, target }) => `${field}\n${target}`));
  return refsOf(kind, fields).filter(({ field, target }) => !known.has(`${field}\n${target}`));
}

/** Why a ref cannot be added, as the end of a message. It tells a caller nothing about what lies outside their prefix. */
async function objectionTo(
  transaction: Transaction,
  { target, wanted }: Ref,
  scope: string,
): Promise<string | undefined> {
  if (wanted === MEMBER) {
    const names = (await transaction.roster()).members.map(({ name }) => name);
    if (names.length === 0 || names.includes(target)) return undefined;
    return scope === '' ? `: one of ${listed(names)}` : '';
  }
  if (!target.startsWith(scope)) return ` under ${scope}`;
  const head = await transaction.peek(keyOfId(target));
  if (!head) return '; there is no such document';
  const type = typeOf(await fieldsOfHead(transaction, head));
  return type === wanted ? undefined : whyNot(type);
}

/** What a write's documents break through their refs, through the refs to them, and by waiting for each other. */
export async function refViolations(
  transaction: Transaction,
  documents: readonly Revised[],
  scope: string,
): Promise<KeyedViolation[]> {
  const violations: KeyedViolation[] = [];
  const waiting = new Map<string, Ref[]>();
  for (const document of documents) {
    for (const ref of addedRefs(document)) {
      const why = await objectionTo(transaction, ref, scope);
      if (why !== undefined) violations.push({ key: document.key, ...refViolation(ref, why) });
      else if (ref.blocks) addTo(waiting, idOf(document.key), ref);
    }
  }

  const isNew = ({ key, before }: Revised) => before?.key !== key;
  const retyped = documents.filter(
    (document) => isNew(document) || typeOf(document.before?.fields) !== typeOf(document.fields),
  );
  const types = new Map(retyped.map(({ key, fields }) => [idOf(key), typeOf(fields)]));
  const ids = [...new Set([...types.keys(), ...waiting.keys()])];
  if (ids.length === 0) return violations;
  // Only refs that have long been unresolved can lead to one new document, and a stream of those need not be flushed for each.
  const isFresh = documents.length > 1 || !documents.every(isNew);
  const inbound = await refsTo(transaction, ids, scope, { isFresh });
  const relinked = new Set(documents.flatMap(({ key, isRelinked }) => (isRelinked ? idOf(key) : [])));
  for (const ref of inbound) {
    const type = types.get(ref.target);
    if (type !== undefined && type !== ref.wanted && !relinked.has(ref.source))
      violations.push({
        key: keyOfId(ref.source),
        ...refViolation(ref, `; this write would give that document ${type === null ? 'no type' : `the type ${type}`}`),
      });
  }

  const awaited = new Set(inbound.flatMap(({ target, blocks }) => (blocks ? target : [])));
  const starts = [...waiting].filter(([id, refs]) => awaited.has(id) || refs.some(({ target }) => target === id));
  return violations.concat(await closedCycles(transaction, new Map(starts), scope));
}

async function closedCycles(
  transaction: Transaction,
  added: ReadonlyMap<string, readonly Ref[]>,
  scope: string,
): Promise<KeyedViolation[]> {
  if (added.size === 0) return [];
  const waits = await waitsFrom(transaction, [...added.keys()], scope);
  return knotsIn(waits).flatMap((knot) => {
    for (const id of knot) {
      const ref = added.get(id)?.find(({ target }) => knot.has(target));
      if (ref)
        return {
          key: keyOfId(id),
          field: ref.field,
          rule: 'cycle',
          message: `${ref.field} would close a cycle: ${cycleFrom(waits, id, ref.target)}`,
        };
    }
    return [];
  });
}
