import { SheafError } from '../../base/errors.js';
import { FORMAT_VERSION, INDEX_VERSION } from '../schema.js';

/** The store must be migrated before anything else can use it. `Store` sees to that, and tries again. */
export class OutdatedStore extends SheafError {
  constructor() {
    super('RUNTIME', 'the store must be migrated to this release');
  }
}

function tooNew(what: string, found: number, supported: number): SheafError {
  return new SheafError(
    'RUNTIME',
    `the store has ${what} ${found}, and this Sheaf reads ${what} ${supported}; install a newer Sheaf`,
    {
      details: { reason: 'unknown_format', format: found, supported },
    },
  );
}

export function refuseUnknownFormat(format: number): void {
  if (format < 1 || format > FORMAT_VERSION) throw tooNew('format', format, FORMAT_VERSION);
}

export function checkFormat(format: number): void {
  refuseUnknownFormat(format);
  if (format < FORMAT_VERSION) throw new OutdatedStore();
}

export function checkIndexVersion(version: number): void {
  if (version > INDEX_VERSION) throw tooNew('index version', version, INDEX_VERSION);
  if (version < INDEX_VERSION) throw new OutdatedStore();
}
