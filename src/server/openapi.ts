import { EXIT_STATUS } from '../base/errors.js';
import { inputSchema } from '../operations/core/input-schema.js';
import { OPERATIONS } from '../operations/table.js';

const text = { type: 'string' };
const integer = { type: 'integer' };
const keys = { type: 'array', items: text };
const object = (properties: object, required: string[]) => ({ type: 'object', properties, required });

const ENVELOPE = object(
  {
    v: { const: 1 },
    ok: { type: 'boolean' },
    command: text,
    bundle: text,
    revision: integer,
    prev_revision: integer,
    executor: { enum: ['local', 'remote', 'none'] },
    executor_detail: object({ adapter: text, adapter_version: text }, ['adapter']),
    result: { type: 'object', description: 'The receipt' },
    diff: object({ added: keys, changed: keys, deleted: keys }, ['added', 'changed', 'deleted']),
    retargeted: object({ from: text, to: text, revision: integer }, ['from', 'to', 'revision']),
    error: object(
      {
        code: { enum: Object.keys(EXIT_STATUS) },
        message: text,
        retryable: { type: 'boolean' },
        details: { type: 'object' },
      },
      ['code', 'message', 'retryable', 'details'],
    ),
    timing: object({ total_ms: integer }, ['total_ms']),
    trace_id: text,
    warnings: { type: 'array', items: object({ code: text, message: text }, ['code', 'message']) },
  },
  ['v', 'ok', 'command', 'executor', 'timing', 'trace_id', 'warnings'],
);

const envelope = (description: string) => ({
  description,
  content: { 'application/json': { schema: { $ref: '#/components/schemas/Envelope' } } },
});
const header = (name: string, description: string) => ({ name, in: 'header', description, schema: text });
const bytes = { '*/*': { schema: { type: 'string', contentMediaType: 'application/octet-stream' } } };
const failure = { default: envelope('A failure; error.code says which') };

function objectRoutes() {
  const conditions = [
    header('If-Match', 'The version that the head must be'),
    header('If-None-Match', '* to create only; on a read, a version already held'),
  ];
  const writing = [
    ...conditions,
    header('Idempotency-Key', 'The request id'),
    header('Sheaf-Claim', 'Write only while this claim stands'),
    header('Sheaf-Message', 'Why the write is made, percent-encoded'),
  ];
  const read = (operationId: string, summary: string, content?: object) => ({
    operationId,
    summary,
    parameters: [
      ...conditions,
      { name: 'at', in: 'query', description: 'An earlier version or revision', schema: text },
    ],
    responses: {
      200: { description: 'The object; its version is the ETag', content },
      304: { description: 'The version is one already held' },
      ...failure,
    },
  });
  const failed = { 412: envelope('The precondition failed'), ...failure };
  return {
    parameters: [
      {
        name: 'key',
        in: 'path',
        required: true,
        description: 'The key, percent-encoded; it may hold slashes',
        schema: text,
      },
    ],
    get: read('getObject', 'Read the bytes of an object', bytes),
    head: read('headObject', 'Read the version, size and type of an object'),
    put: {
      operationId: 'putObject',
      summary: 'Store bytes under a key',
      parameters: writing,
      requestBody: { content: bytes },
      responses: {
        200: envelope('Replaced'),
        201: envelope('Created'),
        428: envelope('There was no precondition'),
        ...failed,
      },
    },
    delete: {
      operationId: 'deleteObject',
      summary: 'Delete an object',
      parameters: writing,
      responses: { 200: envelope('Deleted, or absent'), ...failed },
    },
  };
}

export function describeApi(): object {
  const operations = Object.entries(OPERATIONS)
    .filter(([, { localOnly }]) => !localOnly)
    .map(([name, operation]) => {
      const post = {
        operationId: name,
        summary: operation.summary,
        description: `Needs the role ${operation.role}.`,
        requestBody: { content: { 'application/json': { schema: inputSchema(operation) } } },
        responses: { 200: envelope('The receipt, in result'), ...failure },
      };
      return [`/v1/ops/${name}`, { post }] as const;
    });
  const health = {
    get: {
      operationId: 'health',
      summary: 'Whether the store can be read',
      security: [],
      responses: { 200: { description: 'It can' }, 503: { description: 'It cannot' } },
    },
  };
  return {
    openapi: '3.1.0',
    info: { title: 'Sheaf', version: SHEAF_VERSION },
    security: [{ token: [] }],
    paths: { ...Object.fromEntries(operations), '/v1/objects/{key}': objectRoutes(), '/healthz': health },
    components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } }, schemas: { Envelope: ENVELOPE } },
  };
}
