import { afterAll, beforeAll, describe } from 'vitest';
import { newBundle } from './cli.js';
import { hasPostgres, startPostgres } from './postgres.js';

/**
 * A group of tests with a PostgreSQL of its own, which `define` is given and the tests may use. It is skipped where
 * PostgreSQL is not installed, unless `CI` is set. `start` makes a server that differs from the usual one.
 */
export function describeWithPostgres(name, define, start = () => startPostgres()) {
  const skipped = !hasPostgres && !process.env.CI;
  if (skipped) process.stderr.write(`Skipped, since PostgreSQL is not installed: ${name}\n`);
  describe.skipIf(skipped)(name, () => {
    const postgres = {
      /** A bundle in a schema of its own. */
      async newBundle(url = postgres.url, schema = postgres.newSchema()) {
        return Object.assign(await newBundle('--database', url, '--schema', schema), { schema });
      },
    };
    beforeAll(async () => void Object.assign(postgres, await start()));
    afterAll(() => postgres.remove?.());
    define(postgres);
  });
}
