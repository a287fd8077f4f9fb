import { initBundle } from '../../dist/index.js';
import { temporaryFolder } from '../support/cli.js';
import { searchSuite } from './questions.js';

searchSuite(() => initBundle(temporaryFolder()));
