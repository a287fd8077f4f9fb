import type { Operation } from './operation.js';
import type { Form } from './params.js';

const BASE64 = { type: 'string', contentEncoding: 'base64' };
const SCHEMAS: Record<Form, object> = {
  text: { type: 'string' },
  integer: { type: 'integer', minimum: 0 },
  integers: { type: 'array', items: { type: 'integer', minimum: 0 } },
  flag: { type: 'boolean' },
  list: { type: 'array', items: { type: 'string' } },
  map: { type: 'object' },
  point: { anyOf: [{ type: 'string' }, { type: 'integer' }] },
  bytes: BASE64,
  files: {
    type: 'array',
    items: {
      type: 'object',
      properties: { path: { type: 'string' }, content_base64: BASE64 },
      required: ['path', 'content_base64'],
    },
  },
  requests: { type: 'array', items: { type: 'object', properties: { op: { type: 'string' } }, required: ['op'] } },
};

/** The JSON Schema of an operation's input where no command may run, so without `shared`. */
export function inputSchema({ params }: Operation) {
  const named = Object.entries(params)
    .filter(([name]) => name !== 'shared')
    .map(([name, param]) => [param.form === 'bytes' ? `${name}_base64` : name, param] as const);
  return {
    type: 'object' as const,
    properties: Object.fromEntries(
      named.map(([name, { form, about, choices }]) => [
        name,
        { ...SCHEMAS[form], description: about, ...(choices && { enum: [...choices] }) },
      ]),
    ),
    required: named.filter(([, param]) => param.required).map(([name]) => name),
    additionalProperties: false,
  };
}
