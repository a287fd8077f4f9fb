import { type Fields, isFields, itemsOf, textOf, type Value } from '../header/fields.js';

/** A schema and those that it takes in with `allOf`, all of which a value must meet. */
export function partsOf(schema: Value | undefined): Fields[] {
  return isFields(schema) ? [schema, ...itemsOf(schema.allOf).flatMap(partsOf)] : [];
}

/** What a schema says of each field that it names, in one map of keywords. */
export function fieldsOfSchema(schema: Value | undefined): Map<string, Fields> {
  const fields = new Map<string, Fields>();
  for (const { properties, required } of partsOf(schema)) {
    for (const [name, own] of Object.entries(isFields(properties) ? properties : {}))
      fields.set(name, Object.assign({}, fields.get(name), ...partsOf(own).reverse()) as Fields);
    for (const name of itemsOf(required).map(textOf)) fields.set(name, fields.get(name) ?? {});
  }
  return fields;
}

/** The JSON types that a schema allows, by `type` or by its values. Empty where it does not say. */
export function typesOf(schema: Value | undefined): string[] {
  if (!isFields(schema)) return [];
  if (schema.type !== undefined) return itemsOf(schema.type).map(textOf);
  const values = schema.const === undefined ? itemsOf(schema.enum) : [schema.const];
  if (values.length > 0) return [...new Set(values.map((value) => typeof value))];
  const alternatives = itemsOf(schema.anyOf ?? schema.oneOf).map(typesOf);
  return alternatives.some((types) => types.length === 0) ? [] : alternatives.flat();
}
