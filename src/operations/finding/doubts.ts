import { nearest } from '../../base/suggest.js';
import { countMalformed } from '../../store/queries/documents.js';
import { anyPasses, type Filter, type Selection } from '../../store/queries/filters.js';
import { groupsByField, tagCounts } from '../../store/queries/groups.js';
import { fieldNames, HEAD_FIELDS, isHeadField } from '../../store/queries/values.js';
import type { ReadContext } from '../core/operation.js';

/** Finds the known name that is most like a typed one, whatever the letter case of either. */
function suggestion(typed: string, known: readonly string[]): string {
  const spellings = new Map(known.map((name) => [name.toLowerCase(), name]));
  const guess = nearest(typed, spellings.keys());
  return guess === undefined ? '' : `; did you mean ${spellings.get(guess)}?`;
}

async function warnOfField({ snapshot, caller, warn }: ReadContext, name: string): Promise<void> {
  if (
    name === 'title' ||
    isHeadField(name) ||
    (await anyPasses(snapshot, { name, test: 'any', values: [] }, caller.scope))
  )
    return;
  const known = [...(await fieldNames(snapshot, caller.scope)), ...HEAD_FIELDS];
  warn({ code: 'UNKNOWN_FIELD', message: `no document has the field ${name}${suggestion(name, known)}` });
}

async function warnOfFilter(context: ReadContext, filter: Filter): Promise<void> {
  const { snapshot, caller, warn } = context;
  const { name, test, values } = filter;
  const isLabel = test === 'tag' || (test === '=' && (name === 'type' || name === 'tags'));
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
 * and where there are filters it gives the number of malformed documents, which they may have passed over.
 */
export async function doubtsAbout(
  context: ReadContext,
  { filters, prefixes }: Selection,
  { isEmpty, ordering = [] }: { isEmpty: boolean; ordering?: readonly string[] },
): Promise<{ unreadable?: number }> {
  // A filter that some document has passed names nothing unknown.
  for (const filter of filters) if (isEmpty || filter.negated) await warnOfFilter(context, filter);
  for (const name of ordering) await warnOfField(context, name);
  return filters.length > 0 ? { unreadable: await countMalformed(context.snapshot, prefixes) } : {};
}
