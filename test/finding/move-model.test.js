import { test } from 'vitest';
import { initBundle } from '../../dist/index.js';
import { temporaryFolder } from '../support/cli.js';
import { checkMoves } from './move-model.js';

test('after any move, each link reaches what it reached before, and no other byte changes', () =>
  checkMoves(() => initBundle(temporaryFolder())));
