import { nearest } from '../../base/suggest.js';
import { kindOf } from '../../document/header/ordering.js';
import { countMalformed } from '../../store/queries/documents.js';
import { anyPasses, type Filter, isComparison, type Selection } from '../../store/queries/filters.js';
import { groupsByField, tagCounts } from '../../store/queries/groups.js';
import { fieldNames, HEAD_FIELDS, isHeadField } from '../../store/queries/values.js';
import type { ReadContext } from '../core/operation.js';

type Asking = Pick<ReadContext, 'snapshot' | 'caller' | 'warn'>;

/** Finds the known name that is most like a typed one, whatever the letter case of either, and also inside `[[ ]]`. */
function suggestion(typed: string, known: readonly string[]): string {
  const spellings = new Map(known.map((name) => [name.toLowerCase().replace(/^\[\[(.*)\]\]$/, '$1'), name]));
  const guess = nearest(typed, spellings.keys());
  return guess === undefined ? '' : `; did you mean ${spellings.get(guess)}?`;
}

async function isKnownField({ snapshot, caller }: Asking, name: string): Promise<boolean> {
  return name === 'title' || isHeadField(name) || anyPasses(snapshot, { name, test: 'any', values: [] }, caller.scope);
}

async function warnOfField(context: Asking, name: string): Promise<void> {
  if (await isKnownField(context, name)) return;
  const { snapshot, caller, warn } = context;
  const known = [...(await fieldNames(snapshot, caller.scope)), ...HEAD_FIELDS];
  warn({ code: 'UNKNOWN_FIELD', message: `no document has the field ${name}${suggestion(name, known)}` });
}

const KIND_NAMES = { number: 'a number', date: 'a date', text: 'text' };

/** A bound is compared only with values of its own kind, so `due<today` passes no date. */
async function warnOfBound({ snapshot, caller, warn }: Asking, { name, values }: Filter): Promise<void> {
  for (const test of ['<', '>='] as const) if (await anyPasses(snapshot, { name, test, values }, caller.scope)) return;
  const [bound = ''] = values;
  const kind = KIND_NAMES[kindOf(values.at(-1) ?? '')];
  const advice = kind === KIND_NAMES.date ? '' : '; a date is written as 2031-04-09';
  warn({ code: 'INCOMPARABLE_BOUND', message: `${bound} is ${kind}, and no value of ${name} is${advice}` });
}

async function warnOfFilter(context: Asking, filter: Filter): Promise<void> {
  const { snapshot, caller, warn } = context;
  const { name, test, values } = filter;
  if (test === 'ready') return;
  const isLabel = test === 'tag' || (test === '=' && (name === 'type' || name === 'tags'));
  if (isComparison(test) && (await isKnownField(context, name))) return warnOfBound(context, filter);
  if (!isLabel) return warnOfField(context, name);
  if (await anyPasses(snapshot, filter, caller.scope)) return;
  const visible = { filters: [], prefixes: [caller.scope] };
  const known =
    test === 'tag'
      ? (await tagCounts(snapshot, visible)).map(({ tag }) => tag)
      : (await groupsByField(snapshot, visible, name)).groups.map(({ value }) => value);
  const [value = ''] = values;
  const [code, kind] = name === 'type' ? ['UNKNOWN_TYPE', 'type'] : ['UNKNOWN_TAG', 'tag'];
  const where = name === 'tags' && test === '=' ? ' in its header' : '';
  warn({ code, message: `no document has the ${kind} ${value}${where}${suggestion(value, known)}` });
}

/**
 * Says what could make an answer look whole when it is not. It warns of each field, type or tag that no document has,
 * and of a bound that no value compares with. Where there are filters it gives the number of malformed documents, which they may have passed over.
 */
export async function doubtsAbout(
  context: Asking,
  { filters, prefixes }: Selection,
  { isEmpty, ordering = [] }: { isEmpty: boolean; ordering?: readonly string[] },
): Promise<{ unreadable?: number }> {
  // A filter that some document has passed names nothing unknown.
  for (const filter of filters) if (isEmpty || filter.negated) await warnOfFilter(context, filter);
  for (const name of ordering) await warnOfField(context, name);
  return filters.length > 0 ? { unreadable: await countMalformed(context.snapshot, prefixes) } : {};
}
