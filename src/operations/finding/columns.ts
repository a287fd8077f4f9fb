import { usage } from '../../base/errors.js';
import { fieldNamed, type Fields, getOwn, setOwn, type Value } from '../../document/header/fields.js';
import { type DocumentRow, fieldsOfRow } from '../../store/queries/documents.js';
import { headFieldsOf, isHeadField } from '../../store/queries/values.js';
import type { Snapshot } from '../../store/snapshot.js';
import { list } from '../core/params.js';

const MAX_FIELDS = 200;

export const fieldsToShow = list('More fields to show, separated by commas; @updated and @actor are those of the head');

export function namesIn(lists: readonly string[] = []): string[] {
  const names = lists.flatMap((each) => each.split(',')).flatMap((name) => name.trim() || []);
  if (names.length > MAX_FIELDS) throw usage(`the listing is over the limit of ${MAX_FIELDS} fields`);
  return names;
}

/** A document's `type` and `title`. Each has the JSON type that it has in the header. */
export function labelsOf(row: DocumentRow): { type: Value; title: Value } {
  const typed = (name: string, text: string | null) => {
    // Only text that could be the JSON of something else, or that has lost a NUL, is worth parsing the header for.
    if (text === null || !/^(?:[[{\d-]|true$|false$)|\ufffd/.test(text)) return text;
    const value = getOwn(fieldsOfRow(row), name) ?? '';
    return value === '' ? text : value;
  };
  return { type: typed('type', row.type), title: typed('title', row.title) };
}

/** Each row as `own` gives it, followed by the named fields. */
export async function withFields<Row extends DocumentRow, Own extends object>(
  snapshot: Snapshot,
  rows: readonly Row[],
  names: readonly string[],
  own: (row: Row) => Own,
): Promise<(Own & Fields)[]> {
  const heads = names.some(isHeadField)
    ? await headFieldsOf(
        snapshot,
        rows.map(({ id }) => id),
      )
    : undefined;
  return rows.map((row) => {
    const shown = own(row) as Own & Fields;
    const ownNames = Object.keys(shown);
    const fields = names.length > 0 ? fieldsOfRow(row) : {};
    for (const name of names) {
      const value = isHeadField(name) ? heads?.get(row.id)?.[name] : fieldNamed(fields, name);
      if (!ownNames.includes(name)) setOwn(shown, name, value ?? null);
      // The row's own columns are never hidden by a field of the same name.
      else if (value !== undefined && name !== 'type' && name !== 'title') setOwn(shown, `frontmatter.${name}`, value);
    }
    return shown;
  });
}
