import type { Fragment, Parameter, Sql } from '../backend.js';

export function fragment(text: string, ...parameters: Parameter[]): Fragment {
  return { text, parameters };
}

export function allOf(conditions: readonly Fragment[]): Fragment {
  return {
    text: conditions.map(({ text }) => `(${text})`).join(' AND ') || '1 = 1',
    parameters: conditions.flatMap(({ parameters }) => parameters),
  };
}

export function anyOf(conditions: readonly Fragment[]): Fragment {
  return { ...allOf(conditions), text: conditions.map(({ text }) => `(${text})`).join(' OR ') };
}

/** Sorts after every text that starts with the prefix. */
function afterPrefix(prefix: string): string {
  return `${prefix}\u{10ffff}\u{10ffff}`;
}

/** Conditions for a column to start with each literal prefix, as ranges that an index can serve. */
export function startsWith(column: string, ...prefixes: (string | undefined)[]): Fragment[] {
  return prefixes.flatMap((prefix) =>
    prefix ? [fragment(`${column} >= ? AND ${column} < ?`, prefix, afterPrefix(prefix))] : [],
  );
}

/** `from` is what follows FROM. */
export async function countOf(sql: Sql, from: string, parameters: readonly Parameter[] = []): Promise<number> {
  return (await sql.get<{ count: number }>(`SELECT count(*) AS count FROM ${from}`, parameters))?.count ?? 0;
}

export function countWhere(sql: Sql, table: string, conditions: readonly Fragment[]): Promise<number> {
  const { text, parameters } = allOf(conditions);
  return countOf(sql, `${table} WHERE ${text}`, parameters);
}

export function contains(column: string, text: string): Fragment {
  return fragment(`${column} LIKE ? ESCAPE '!'`, `%${text.replace(/[%_!]/g, '!$&')}%`);
}

/** Fragments one after another. */
export function joined(parts: readonly Fragment[], separator = ' '): Fragment {
  return {
    text: parts.map(({ text }) => text).join(separator),
    parameters: parts.flatMap(({ parameters }) => parameters),
  };
}

/** Builds a fragment from a template in which other fragments stand. A plain string there is SQL, so users' text goes through `bound`. */
export function compose(texts: TemplateStringsArray, ...parts: (Fragment | string)[]): Fragment {
  const pieces = texts.flatMap((text, at) => [text, parts[at] ?? '']);
  return joined(
    pieces.map((piece) => (typeof piece === 'string' ? fragment(piece) : piece)),
    '',
  );
}

export function bound(parameter: Parameter): Fragment {
  return fragment('?', parameter);
}

export function rowsOf<Result>(sql: Sql, { text, parameters }: Fragment): Promise<Result[]> {
  return sql.all(text, parameters);
}

/** A single value is compared as such, so that an index gives its rows in their order. */
export function among(column: string, values: readonly string[]): Fragment {
  return values.length === 1 ? fragment(`${column} = ?`, ...values) : fragment(`${column} IN ?`, values);
}
