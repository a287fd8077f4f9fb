import { test } from 'vitest';
import { initBundle } from '../../dist/index.js';
import { temporaryFolder } from '../support/cli.js';
import { checkQueriesAgainstScan } from './query-model.js';

test('after any writes, moves, deletes, restores and syncs, queries agree with a scan of the stored bytes', () =>
  checkQueriesAgainstScan((options) => initBundle(temporaryFolder(), options)));
