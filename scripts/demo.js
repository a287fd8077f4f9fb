import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from './project.js';
import { runTour } from './tour.js';

const bin = mkdtempSync(join(tmpdir(), 'sheaf-demo-'));
symlinkSync(join(root, 'bin', 'sheaf.cjs'), join(bin, 'sheaf'));
process.exitCode = runTour(bin) ? 0 : 1;
rmSync(bin, { recursive: true });
