import { stringify } from 'yaml';
import { millisecondsIn } from '../../base/spans.js';
import { type Fields, getOwn, isFields, itemsOf, textOf, type Value } from '../header/fields.js';
import { KIND_TYPE } from './kind.js';

export const CONVENTION_TYPE = 'Convention';

const mapIn = (value: Value | undefined): Fields => (isFields(value) ? value : {});
const namesIn = (value: Value | undefined) => itemsOf(value).map(textOf);

/** A convention's required field must not be empty, whatever it holds. */
const NOT_EMPTY = { not: { enum: [null, '', []] } };

/** Turns the declaration of a kind that Superbee uses into Sheaf's. `lost` names each part that has no equal here. */
export function kindFromConvention(header: Fields, body: string): { text: string; lost: string[] } {
  const { governs, path, title, description, fields, links, sections, freshness_horizon, ...unknown } = header;
  const { required, optional, values, terminal, descriptions, ...unknownOfFields } = mapIn(fields);
  const names = new Set([
    ...namesIn(required),
    ...namesIn(optional),
    ...[values, terminal, descriptions].flatMap((part) => Object.keys(mapIn(part))),
  ]);
  const schemaOf = (name: string) => {
    const allowed = getOwn(mapIn(values), name);
    const rule = namesIn(required).includes(name) ? NOT_EMPTY : {};
    return {
      ...(allowed === undefined ? rule : { enum: itemsOf(allowed) }),
      description: getOwn(mapIn(descriptions), name),
    };
  };

  const [[field, done] = [], ...otherEndings] = Object.entries(mapIn(terminal));
  const open = itemsOf(getOwn(mapIn(values), field ?? '')).filter((state) => !namesIn(done).includes(textOf(state)));
  const isSpan = freshness_horizon !== undefined && millisecondsIn(textOf(freshness_horizon)) !== undefined;
  const kind = {
    type: KIND_TYPE,
    governs,
    title,
    description,
    path,
    schema: {
      required: namesIn(required),
      properties: Object.fromEntries([...names].map((name) => [name, schemaOf(name)])),
    },
    sections: sections === undefined ? undefined : namesIn(sections),
    workflow: open.length > 0 ? { field, open, done: itemsOf(done) } : undefined,
    fresh_for: isSpan ? freshness_horizon : undefined,
  };
  const lost = [
    ...Object.entries(mapIn(links)).map(
      ([text, type]) =>
        `links.${text}: a link's text does not say what it must lead to; for that, add a field under refs, of the type ${textOf(type)}`,
    ),
    ...(field !== undefined && open.length === 0
      ? [`fields.terminal.${field}: a workflow also needs the values that are open`]
      : []),
    ...otherEndings.map(([name]) => `fields.terminal.${name}: a workflow has one field`),
    ...(freshness_horizon === undefined || isSpan ? [] : ['freshness_horizon: it is no time such as 14d']),
    ...[
      ...Object.keys(unknown).filter((name) => name !== 'type'),
      ...Object.keys(unknownOfFields).map((name) => `fields.${name}`),
    ].map((name) => `${name}: a kind has no such part`),
    ...(body.trim() === '' ? [] : ["the body: a kind's body is the template of new documents"]),
  ];
  const template = namesIn(sections)
    .map((section) => `\n## ${section}\n`)
    .join('');
  return {
    text: `---\n${stringify(kind, { compat: 'yaml-1.1', lineWidth: 0, aliasDuplicateObjects: false })}---\n${template}`,
    lost,
  };
}
