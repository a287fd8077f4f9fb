import { describe, test } from 'vitest';
import { initBundle } from '../../dist/index.js';
import { behaviourSuite } from '../behaviour/suite.js';
import { localTarget, serverTarget } from '../behaviour/targets.js';
import { checkMoves } from '../finding/move-model.js';
import { checkQueriesAgainstScan } from '../finding/query-model.js';
import { searchSuite } from '../finding/questions.js';
import { temporaryFolder } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

describeWithPostgres('a bundle on PostgreSQL', (postgres) => {
  const initFlags = () => ['--database', postgres.url, '--schema', postgres.newSchema()];

  describe('used directly', () => behaviourSuite(localTarget(initFlags)));
  describe('behind a server', () => behaviourSuite(serverTarget(initFlags)));

  const makeBundle = () => initBundle(temporaryFolder(), { database: postgres.url, schema: postgres.newSchema() });

  describe('when searched', () => searchSuite(makeBundle));

  test('answers queries as a scan of the stored bytes does, in a database that sorts text otherwise', async () => {
    await postgres.query("CREATE DATABASE english LOCALE_PROVIDER icu ICU_LOCALE 'en' TEMPLATE template0");
    const database = postgres.url.replace(/postgres$/, 'english');
    const inEnglish = (options) =>
      initBundle(temporaryFolder(), { ...options, database, schema: postgres.newSchema() });
    await checkQueriesAgainstScan(inEnglish, { runs: 2 });
  });

  test('keeps every link through random moves', () => checkMoves(makeBundle, { runs: 5 }));
});
