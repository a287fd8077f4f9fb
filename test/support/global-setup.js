import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One folder for all that a run makes, with a code cache that its processes share. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), 'sheaf-test-'));
  process.env.SHEAF_TEST_FOLDER = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
