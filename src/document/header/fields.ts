import { usage } from '../../base/errors.js';

export const MAX_DEPTH = 64;

export type Value = string | number | boolean | null | Value[] | Fields;

export interface Fields {
  [name: string]: Value;
}

/** The way to a value: the names of fields, and the positions in lists. */
export type Path = readonly (string | number)[];

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function getOwn(fields: Fields, name: string): Value | undefined {
  return Object.hasOwn(fields, name) ? fields[name] : undefined;
}

/** Plain assignment would take a field named `__proto__` for the prototype. */
export function setOwn(fields: Fields, name: string, value: Value): void {
  if (name !== '__proto__') fields[name] = value;
  else Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
}

/** A dotted name reaches into a map, unless a field has that very name. */
export function pathOf(fields: Fields, name: string): string[] {
  const dot = name.indexOf('.');
  if (dot < 0 || Object.hasOwn(fields, name)) return [name];
  const inner = getOwn(fields, name.slice(0, dot));
  return [name.slice(0, dot), ...pathOf(isFields(inner) ? inner : {}, name.slice(dot + 1))];
}

function valueAt(fields: Fields, path: readonly string[]): Value | undefined {
  return path.reduce<Value | undefined>((value, name) => (isFields(value) ? getOwn(value, name) : undefined), fields);
}

export function fieldNamed(fields: Fields, name: string): Value | undefined {
  return valueAt(fields, pathOf(fields, name));
}

/** A field, by its dotted name or its path, and its new value. Undefined removes it. */
export type Assignment = readonly [field: string | readonly string[], value: Value | undefined];

function copyOf(value: Value): Value {
  if (Array.isArray(value)) return value.map(copyOf);
  return isFields(value) ? copyOfFields(value) : value;
}

function copyOfFields(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, copyOf(value)]));
}

/** A copy with each assignment made in turn. */
export function withValues(fields: Fields, assignments: readonly Assignment[]): Fields {
  const copy = copyOfFields(fields);
  for (const [field, value] of assignments) {
    const path = typeof field === 'string' ? checkedPath(copy, field) : field;
    if (value !== undefined) setOwn(mapHolding(copy, path), path.at(-1) ?? '', copyOf(value));
    else if (valueAt(copy, path) !== undefined) Reflect.deleteProperty(mapHolding(copy, path), path.at(-1) ?? '');
  }
  return copy;
}

function checkedPath(fields: Fields, name: string): string[] {
  const shown = JSON.stringify(name.slice(0, 100));
  if (name.split('.', MAX_DEPTH + 1).length > MAX_DEPTH)
    throw usage(`${shown} is over the limit of ${MAX_DEPTH} levels of nesting`);
  const path = pathOf(fields, name);
  if (path.includes('')) throw usage(`${shown} is not a field name`);
  return path;
}

/** Makes the maps on the way to a field, where they are absent or empty. */
function mapHolding(fields: Fields, path: readonly string[]): Fields {
  let map = fields;
  for (const [depth, name] of path.slice(0, -1).entries()) {
    const inner = getOwn(map, name) ?? {};
    if (!isFields(inner))
      throw usage(`cannot set ${path.join('.')}: ${path.slice(0, depth + 1).join('.')} is not a map`);
    setOwn(map, name, inner);
    map = inner;
  }
  return map;
}

/** `tags: a` is the same as `tags: [a]`. */
export function itemsOf(value: Value | undefined): Value[] {
  if (value === undefined || value === null) return [];
  return Array.isArray(value) ? value : [value];
}

/** Bare text for a scalar, and JSON for a list or a map. */
export function textOf(value: Value): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Whether two values are equal, in whatever order their maps list their fields. */
export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameValue(item, b[at]));
  if (!isFields(a) || !isFields(b)) return a === b;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => sameValue(a[name], getOwn(b, name)));
}

/** What `--set name=text` stores: a boolean or a number only where it prints back exactly as typed. */
export function typedValue(text: string): Value {
  if (text === 'true' || text === 'false') return text === 'true';
  const number = Number(text);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && String(number) === text ? number : text;
}

type Scalar = string | number | boolean;

/** Each value that is no list, map or null, under its dotted name. The items of a list share the list's name. */
export function leavesOf(value: Value, name = '', found: [name: string, value: Scalar][] = []): typeof found {
  if (Array.isArray(value)) for (const item of value) leavesOf(item, name, found);
  else if (isFields(value)) {
    for (const [inner, item] of Object.entries(value)) leavesOf(item, name === '' ? inner : `${name}.${inner}`, found);
  } else if (value !== null) found.push([name, value]);
  return found;
}

/** The same, as text. */
export function scalarsOf(fields: Fields): [name: string, value: string][] {
  return leavesOf(fields).map(([name, value]) => [name, String(value)]);
}

/** A copy in which `change` has had its say on each text. */
export function mapTexts(fields: Fields, change: (text: string, path: Path) => Value, above: Path = []): Fields {
  const mapValue = (value: Value, path: Path): Value => {
    if (typeof value === 'string') return change(value, path);
    if (Array.isArray(value)) return value.map((item, at) => mapValue(item, [...path, at]));
    return isFields(value) ? mapTexts(value, change, path) : value;
  };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, mapValue(value, [...above, name])]));
}

/** `sources.resource` for the `resource` of any item of `sources`. */
export function dottedName(path: Path): string {
  return path.filter((step) => typeof step === 'string').join('.');
}
