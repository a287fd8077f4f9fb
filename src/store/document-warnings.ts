import { slices } from '../base/collections.js';
import type { Warning } from '../base/errors.js';
import { idOf, isDocumentKey, isFolderPage } from '../document/keys.js';
import type { Sql } from './backend.js';

const MAX_WARNINGS = 100;

export function untypedWarning(key: string): Warning {
  return { code: 'UNTYPED', message: `${key} has no type in its frontmatter, or no frontmatter` };
}

export function malformedWarning(key: string, problem: string): Warning {
  return { code: 'MALFORMED', message: `${key} is malformed, and is kept as it is: ${problem}` };
}

/** What the index says is wrong with documents that were stored without being checked. Malformed ones come first. */
export async function warningsAbout(sql: Sql, keys: readonly string[]): Promise<Warning[]> {
  const malformed: Warning[] = [];
  const untyped: Warning[] = [];
  for (const ids of slices(keys.filter(isDocumentKey).map(idOf), 5000)) {
    const rows = await sql.all<{ key: string; problem: string | null }>(
      'SELECT key, problem FROM documents WHERE type IS NULL AND id IN ? ORDER BY id',
      [ids],
    );
    for (const { key, problem } of rows) {
      if (problem !== null) malformed.push(malformedWarning(key, problem));
      else if (!isFolderPage(idOf(key))) untyped.push(untypedWarning(key));
    }
  }
  const warnings = [...malformed, ...untyped];
  const more = warnings.splice(MAX_WARNINGS).length;
  return more === 0
    ? warnings
    : [...warnings, { code: 'MORE_WARNINGS', message: `${more} more documents have warnings; see sheaf status` }];
}
