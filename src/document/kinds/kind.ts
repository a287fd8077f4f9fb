import { messageOf } from '../../base/errors.js';
import { millisecondsIn } from '../../base/spans.js';
import { lazily } from '../../base/waiting.js';
import { type Fields, isFields, itemsOf, textOf, type Value } from '../header/fields.js';
import { parseFolder } from '../keys.js';
import { labelOf } from '../reading.js';
import { fieldsOfSchema, partsOf } from './schema-fields.js';
import { type Schema, SchemaReader } from './schema.js';
import { HeaderCheck } from './validation.js';
import { didYouMean, shown, type Violation } from './violation.js';
import { listed } from './wording.js';

export const KINDS_FOLDER = 'kinds/';
export const KIND_TYPE = 'Kind';
/** What a ref names in place of a type, where its values are members. */
export const MEMBER = 'member';

const MOST_ORDER_FIELDS = 4;

export interface Workflow {
  field: string;
  open: string[];
  done: string[];
  blocked_by?: string;
  /** Fields to sort by. A `-` reverses one. */
  order: string[];
}

/** What the documents of one type must hold. */
export interface Kind {
  governs: string;
  /** The folder of new documents, with its final `/`. */
  path: string;
  /** What the schema says of each field that it names. */
  fields: Map<string, Fields>;
  required: string[];
  check: HeaderCheck;
  /** For each field whose values are ids, their type, or `member`. */
  refs: Map<string, string>;
  sections: string[];
  workflow: Workflow | undefined;
  freshForMs: number | undefined;
}

export function isKindDocument(key: string, fields: Fields): boolean {
  return key.startsWith(KINDS_FOLDER) && labelOf(fields, 'type') === KIND_TYPE;
}

const NAME = { type: 'string', minLength: 1, maxLength: 100 };
const STATES = { type: 'array', minItems: 1, items: { type: ['string', 'boolean', 'number'] } };

/** A kind is checked like any document. Its own header is closed, so that a misspelt part is not passed over. */
const KIND_SCHEMA: Fields = {
  required: ['governs'],
  additionalProperties: false,
  properties: {
    type: true,
    title: true,
    description: true,
    tags: true,
    claim: true,
    governs: { ...NAME, not: { enum: [KIND_TYPE, MEMBER] } },
    path: { type: 'string' },
    schema: { type: ['object', 'boolean'] },
    refs: { type: 'object', additionalProperties: NAME, propertyNames: NAME },
    sections: { type: 'array', items: NAME },
    workflow: {
      type: 'object',
      required: ['field', 'open', 'done'],
      additionalProperties: false,
      properties: {
        field: NAME,
        open: STATES,
        done: STATES,
        blocked_by: NAME,
        order: { type: 'array', maxItems: MOST_ORDER_FIELDS, items: NAME },
      },
    },
    fresh_for: { type: 'string' },
  },
};

const kindCheck = lazily(() => new HeaderCheck(KIND_SCHEMA, false));
const textsOf = (value: Value | undefined) => itemsOf(value).map(textOf);
const fault = (field: string, message: string): Violation => ({ field, message, rule: message });

/** `type` and `claim` are allowed whatever a schema says, so it is never shown them. */
function withoutType(schema: Schema): Schema {
  if (!isFields(schema)) return schema;
  const own = { ...schema };
  if (own.required) own.required = textsOf(own.required).filter((name) => name !== 'type');
  if (own.allOf) own.allOf = (itemsOf(own.allOf) as Schema[]).map(withoutType);
  return own;
}

function workflowOf({ field, open, done, blocked_by, order }: Fields): Workflow {
  return {
    field: textOf(field ?? ''),
    open: textsOf(open),
    done: textsOf(done),
    blocked_by: textsOf(blocked_by)[0],
    order: textsOf(order),
  };
}

/** What cannot work, although each part of the kind has the right shape. */
function contradictionsIn({ fields, required, refs, workflow, check }: Kind, isClosed: boolean): Violation[] {
  const found: Violation[] = [];
  const named: [string, string][] = [...refs.keys()].map((name) => [`refs.${name}`, name]);
  for (const name of required) if (name !== 'type') named.push(['schema.required', name]);
  if (workflow)
    named.push(
      ['workflow.field', workflow.field],
      ...workflow.order.map((name): [string, string] => ['workflow.order', name.replace(/^-/, '')]),
    );
  for (const [field, name] of isClosed ? named : [])
    if (!fields.has(name.split('.')[0] ?? '') && !fields.has(name) && name !== 'id')
      found.push(
        fault(field, `${field} names ${name}, which the schema does not allow${didYouMean(name, fields.keys())}`),
      );
  const defaults = defaultsOf({ fields });
  for (const { field, message } of Object.keys(defaults).length > 0 ? check.violationsOf(defaults) : [])
    if (Object.hasOwn(defaults, field))
      found.push(fault(`schema.properties.${field}.default`, `the default of ${message}`));
  if (!workflow) return found;

  const { field, open, done, blocked_by } = workflow;
  const allowed = fields.get(field)?.enum;
  for (const state of allowed === undefined ? [] : [...open, ...done])
    if (!textsOf(allowed).includes(state))
      found.push(
        fault('workflow', `workflow has the state ${state}, and ${field} must be one of ${listed(itemsOf(allowed))}`),
      );
  for (const state of open)
    if (done.includes(state)) found.push(fault('workflow', `workflow has ${state} as both open and done`));
  if (blocked_by !== undefined && refs.get(blocked_by) === MEMBER)
    found.push(fault('workflow.blocked_by', 'workflow.blocked_by must name a field of ids, and not of members'));
  return found;
}

export function defaultsOf({ fields }: Pick<Kind, 'fields'>): Fields {
  return Object.fromEntries(
    [...fields].flatMap(([name, schema]) => (schema.default === undefined ? [] : [[name, schema.default]])),
  );
}

/** The kind that a header declares. One with any fault governs nothing. */
export function readKind(header: Fields): { kind: Kind } | { faults: Violation[] } {
  const faults = kindCheck().violationsOf(header);
  if (faults.length > 0) return { faults };
  const reader = new SchemaReader(header.schema ?? true);
  const schema = reader.read();
  faults.push(...reader.faults);

  const governs = textOf(header.governs ?? '');
  const typedPath = textOf(header.path ?? '');
  let path = '';
  try {
    path = parseFolder(typedPath);
  } catch (error) {
    faults.push(fault('path', `path must be a folder of keys: ${messageOf(error)}`));
  }
  const freshForMs = header.fresh_for === undefined ? undefined : millisecondsIn(textOf(header.fresh_for));
  if (header.fresh_for !== undefined && freshForMs === undefined)
    faults.push(
      fault('fresh_for', `fresh_for is ${shown(header.fresh_for)}, and must be a time such as 12h, 90d or 4w`),
    );
  if (faults.length > 0) return { faults };

  const workflow = isFields(header.workflow) ? workflowOf(header.workflow) : undefined;
  const refs = new Map(
    Object.entries(isFields(header.refs) ? header.refs : {}).map(([name, type]) => [name, textOf(type)]),
  );
  if (workflow?.blocked_by !== undefined && !refs.has(workflow.blocked_by)) refs.set(workflow.blocked_by, governs);
  const kind = {
    governs,
    path,
    fields: fieldsOfSchema(schema),
    required: partsOf(schema).flatMap(({ required }) => textsOf(required)),
    check: new HeaderCheck(withoutType(schema), reader.hasPatternProperties),
    refs,
    sections: textsOf(header.sections),
    workflow,
    freshForMs,
  };
  faults.push(
    ...contradictionsIn(
      kind,
      isFields(schema) && schema.additionalProperties === false && !reader.hasPatternProperties,
    ),
  );
  return faults.length > 0 ? { faults } : { kind };
}
