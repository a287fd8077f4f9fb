import type { Executor } from '../client/executor.js';
import { itemsOf, textOf } from '../document/header/fields.js';
import { fieldsOfSchema, typesOf } from '../document/kinds/schema-fields.js';
import { SchemaReader } from '../document/kinds/schema.js';

export async function typesOfKinds(bundle: Executor): Promise<string[]> {
  const { kinds } = (await bundle.call('kind.list', {})).result;
  return kinds.flatMap(({ type, problem }) => (type !== null && problem === null ? type : []));
}

/** The type that a command is about, by its flag or its document. With neither, it may be any that has a kind. */
async function typesInQuestion(
  bundle: Executor,
  { type, id }: { type?: string | boolean; id?: string },
): Promise<string[]> {
  if (typeof type === 'string') return [type];
  const { docs = [] } = id === undefined ? {} : (await bundle.call('list', { prefix: id, limit: 1 })).result;
  return docs[0] && docs[0].id === id ? [textOf(docs[0].type ?? '')] : typesOfKinds(bundle);
}

/** Each field's name with `ending`, or once the word has its `=`, each value that the field may have. */
export async function fieldsOfKinds(
  bundle: Executor,
  subject: Parameters<typeof typesInQuestion>[1],
  word: string,
  ending: string,
): Promise<string[]> {
  const found = [];
  const [, name] = /^([^=]*)=/.exec(word) ?? [];
  for (const type of await typesInQuestion(bundle, subject)) {
    const { fields, schema } = (await bundle.call('kind.show', { type, schema: true })).result;
    if (name === undefined) found.push(...fields.map((field) => field.name + ending));
    else {
      const own = fieldsOfSchema(new SchemaReader(schema ?? true).read()).get(name);
      const values = typesOf(own).includes('boolean') && !own?.enum ? [true, false] : itemsOf(own?.enum);
      found.push(...values.map((value) => `${name}=${textOf(value)}`));
    }
  }
  return found;
}
