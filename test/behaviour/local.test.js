import { behaviourSuite } from './suite.js';
import { localTarget } from './targets.js';

behaviourSuite(localTarget());
