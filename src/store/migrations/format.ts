import { SheafError } from '../../base/errors.js';
import { FORMAT_VERSION } from '../schema.js';

/** Refuses a store that this release cannot read. A later format adds its migration from the one before here. */
export function checkFormat(format: number): void {
  if (format === FORMAT_VERSION) return;
  throw new SheafError(
    'RUNTIME',
    `the store has format ${format}, and this Sheaf reads format ${FORMAT_VERSION}; install a newer Sheaf`,
    {
      details: { reason: 'unknown_format', format, supported: FORMAT_VERSION },
    },
  );
}
