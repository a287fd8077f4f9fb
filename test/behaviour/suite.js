// What a bundle does, wherever it is stored and however it is reached. See targets.js.
import { expect, onTestFinished, test } from 'vitest';
import { OPERATIONS } from '../../src/operations/table.ts';
import { COMMANDS } from './commands.js';
import { STORIES } from './operations.js';
import { localTarget } from './targets.js';

/** Fields that say where or when, or that are random. */
const CIRCUMSTANCES =
  'bundle executor_detail timing trace_id timestamp created_at expires_at last_used made_at store token token_id'.split(
    ' ',
  );

function comparable(op, envelope) {
  // A roster holds random ids, so its versions differ too.
  const own = { member: ['version'], token: ['id'], claim: ['claim', 'until', 'version'] }[op.split('.')[0]] ?? [];
  const ignored = [...CIRCUMSTANCES, ...own];
  const reached = envelope.executor !== 'none';
  const blanked = (name, value) => (ignored.includes(name) ? undefined : value);
  return JSON.parse(JSON.stringify({ ...envelope, executor: reached }, blanked));
}

async function create(target) {
  const bundle = await target.create();
  onTestFinished(() => bundle.close());
  return bundle;
}

/** Makes each call on the target and on a local SQLite bundle, and expects equal envelopes. */
async function inLockstep(target, succeeded) {
  const bundles = await Promise.all([create(target), create(localTarget())]);
  const call = async (op, input) => {
    const inputs = Array.isArray(input) ? input : [input, input];
    const [actual, reference] = await Promise.all(bundles.map(({ library }, at) => library.envelope(op, inputs[at])));
    expect(comparable(op, actual), op).toEqual(comparable(op, reference));
    return actual;
  };
  return {
    async ok(op, input) {
      const { result, error, executor } = await call(op, input);
      expect({ op, error, executor }).toEqual({ op, executor: target.executor });
      succeeded.add(op);
      return result;
    },
    async fails(op, input, code) {
      const { error } = await call(op, input);
      expect(error, op).toMatchObject({ code });
      return error.details;
    },
    /** Runs on each bundle. The pair of results can be given as an input. */
    each: (work) => Promise.all(bundles.map(work)),
  };
}

/** Declares the suite's tests for a target. */
export function behaviourSuite(target) {
  const succeeded = new Set();
  for (const [name, story] of Object.entries(STORIES))
    test(name, async () => story(await inLockstep(target, succeeded)));

  test('the stories have called every operation that a server offers', () => {
    const offered = Object.keys(OPERATIONS).filter((name) => !OPERATIONS[name].localOnly);
    expect(offered.filter((name) => !succeeded.has(name))).toEqual([]);
  });

  for (const [name, story] of Object.entries(COMMANDS)) test(name, async () => story(await create(target), target));
}
