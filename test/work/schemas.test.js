import { describe, expect, test } from 'vitest';
import { knotsIn } from '../../src/document/kinds/cycles.ts';
import { readKind } from '../../src/document/kinds/kind.ts';
import { ownViolations } from '../../src/document/kinds/standing.ts';
import { Random } from '../../stress/random.js';
import { parseText } from '../support/documents.js';
import { TASK } from './support.js';

const kindOf = (schema, more = {}) => readKind({ type: 'Kind', governs: 'T', schema, ...more });

function messagesFor(schema, header) {
  const text = `---\ntype: T\n${header}\n---\n`;
  return ownViolations(kindOf(schema).kind, parseText(text).fields, text).map(({ message }) => message);
}

const field = (schema) => ({ properties: { a: schema } });
const closed = (properties) => ({ properties, additionalProperties: false });

describe('a violation names the field, what was given and what is allowed', () => {
  test.each([
    [field({ enum: ['open', 'done'] }), 'a: opne', 'a is "opne", and must be one of open, done; did you mean open?'],
    [
      field({ type: 'integer', minimum: 0, maximum: 4 }),
      'a: 9',
      'a is 9, and must be a whole number, at least 0, at most 4',
    ],
    [
      field({ type: 'string', format: 'date' }),
      'a: 2031-02-30',
      'a is "2031-02-30", and must be a date such as 2031-04-09',
    ],
    [field({ type: 'string' }), 'a:', 'a is empty, and must be text'],
    [field({ type: 'string' }), 'a: 4.50', 'a is 4.5, and must be text'],
    [field({ type: 'number' }), 'a: "4.50"', 'a is "4.50", and must be a number'],
    [field({ pattern: '^[A-Z]+-\\d+$' }), 'a: x', 'a is "x", and must be matching ^[A-Z]+-\\d+$'],
    [field({ items: { type: 'string' } }), 'a: [x, 2]', 'a.1 is 2, and must be text'],
    [
      field({ anyOf: [{ type: 'integer' }, { const: 'soon' }, false] }),
      'a: x',
      'a is "x", and must be a whole number; or "soon"; or absent',
    ],
    [field(closed({ b: {} })), 'a: {c: 1}', 'a.c is not a known field; those are b'],
    [field(false), 'a: 1', 'a is not allowed'],
    [closed({ status: {} }), 'staus: open', 'staus is not a known field; did you mean status?'],
    [closed({ a: { type: 'integer' } }), 'a: x', 'a is "x", and must be a whole number'],
    [
      { required: ['status'], properties: { status: { enum: ['open'] } } },
      'staus: open',
      'status is required, and must be one of open; is staus meant for it?',
    ],
    [{ required: ['constructor'] }, 'a: 1', 'constructor is required'],
    [{ if: field({ const: 1 }), then: { required: ['b'] } }, 'a: 1', 'b is required'],
    [
      { $defs: { day: { format: 'date' } }, ...field({ $ref: '#/$defs/day' }) },
      'a: x',
      'a is "x", and must be a date such as 2031-04-09',
    ],
    [
      { patternProperties: { '^x-': { type: 'integer' } }, additionalProperties: false },
      'x-a.b: no',
      'x-a.b is "no", and must be a whole number',
    ],
    [{ properties: { 'é/ü %': { type: 'integer' } } }, 'é/ü %: x', 'é/ü % is "x", and must be a whole number'],
  ])('%j: %s', (schema, header, message) => {
    expect(messagesFor(schema, header)).toEqual([message]);
  });
});

test.each([
  [field({ type: 'number', multipleOf: 0.25 }), 'a: 4.50'],
  [field({ type: 'integer' }), 'a: 0x1F'],
  [{ ...closed({}), required: ['type'] }, 'claim: { by: x, id: y, until: 2031-01-01T00:00:00Z }'],
  [{ patternProperties: { '^x-': {} }, additionalProperties: false }, 'x-a: 1'],
  [field({ pattern: '^\\p{Lu}' }), 'a: Élan'],
])('%j allows %s', (schema, header) => {
  expect(messagesFor(schema, header)).toEqual([]);
});

test.each([
  [{ requird: ['a'] }, {}, /schema\.requird .*did you mean required\?/],
  [field({ type: 'strnig' }), {}, /schema\.properties\.a\.type is "strnig"/],
  [field({ format: 'day' }), {}, /must be one of date,/],
  [field('string'), {}, /must be a map of keywords/],
  [field({ $ref: 'https://example.com/a.json' }), {}, /must lead into this schema/],
  [field({ $ref: '#/$defs/absent' }), {}, /leads nowhere/],
  [field({ $ref: '#' }), {}, /leads back/],
  [field({ pattern: '(?=a)' }), {}, /cannot look ahead/],
  [field({ enum: ['a'], default: 'b' }), {}, /the default of a is "b"/],
  [{}, { workflw: {} }, /did you mean workflow\?/],
  [{}, { fresh_for: 'long' }, /fresh_for is "long"/],
  [{}, { path: '../x' }, /path must be a folder/],
  [TASK.schema, { workflow: { ...TASK.workflow, done: ['finished'] } }, /the state finished/],
  [closed({ status: {} }), { workflow: { field: 'staus', open: ['a'], done: ['b'] } }, /did you mean status\?/],
])('a kind with %j and %j is wrong', (schema, more, message) => {
  expect(kindOf(schema, more).faults[0].message).toMatch(message);
});

test('no pattern or chain of references can keep a check from ending', () => {
  const hostile = `${'a'.repeat(5000)}!`;
  expect(messagesFor(field({ pattern: '^(a+)+$' }), `a: ${hostile}`)).toHaveLength(1);
  expect(messagesFor({ patternProperties: { '^(a+)+$': false } }, `${hostile.slice(-500)}: 1`)).toEqual([]);
  const doubling = Array.from({ length: 60 }, (_, at) => [
    `d${at}`,
    at === 0 ? {} : { allOf: Array(2).fill({ $ref: `#/$defs/d${at - 1}` }) },
  ]);
  expect(kindOf({ $defs: Object.fromEntries(doubling), $ref: '#/$defs/d59' }).faults[0].message).toMatch(
    /over the limit/,
  );
});

test('the knots of a graph are the ids that can reach themselves', () => {
  const random = new Random(1);
  for (let round = 0; round < 300; round++) {
    const ids = Array.from({ length: 8 }, (_, at) => `${at}`);
    const waits = new Map(ids.map((id) => [id, ids.filter(() => random.below(7) === 0)]));
    const reach = (id) => {
      const reached = new Set(waits.get(id));
      for (const next of reached) for (const further of waits.get(next)) reached.add(further);
      return reached;
    };
    for (const id of ids) {
      const knot = knotsIn(waits).find((each) => each.has(id)) ?? [];
      expect([...knot].sort()).toEqual(ids.filter((other) => reach(id).has(other) && reach(other).has(id)));
    }
  }
});
