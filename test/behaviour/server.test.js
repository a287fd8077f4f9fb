import { behaviourSuite } from './suite.js';
import { serverTarget } from './targets.js';

behaviourSuite(serverTarget());
