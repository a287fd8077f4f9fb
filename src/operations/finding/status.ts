import { mapValues } from '../../base/collections.js';
import { SheafError } from '../../base/errors.js';
import { isFolderPage } from '../../document/keys.js';
import { conflictsUnder } from '../../store/queries/conflicts.js';
import { countSelected } from '../../store/queries/documents.js';
import { staleDocuments, typelessDocuments, unlinkedDocuments } from '../../store/queries/health.js';
import { unresolvedLinks } from '../../store/queries/links.js';
import { countBlobs } from '../../store/queries/objects.js';
import { defineRead } from '../core/operation.js';
import { flag, integer } from '../core/params.js';

export const status = defineRead({
  summary:
    "Report the bundle's health: malformed and untyped documents, unresolved links, orphans, stale documents, conflicts",
  role: 'reader',
  params: {
    check: flag('Fail with CONFLICT on malformed documents, unresolved links or conflicts'),
    limit: integer('The most rows to show of each kind; 0 is all (default 10)'),
  },
  scans: true,
  async run({ check, limit = 10 }, { snapshot, caller: { scope } }) {
    const typeless = await typelessDocuments(snapshot, scope);
    const stale = await staleDocuments(snapshot, scope, Date.now());
    const found = {
      malformed: typeless.filter(({ problem }) => problem !== null),
      untyped: typeless.filter(({ id, problem }) => problem === null && !isFolderPage(id)).map(({ id }) => ({ id })),
      unresolved_links: await unresolvedLinks(snapshot, scope),
      orphans: (await unlinkedDocuments(snapshot, scope)).filter(({ id }) => !isFolderPage(id)),
      stale: stale.map(({ id, stale_at }) => ({ id, stale_after: new Date(stale_at).toISOString() })),
      conflicts: await conflictsUnder(snapshot, scope),
    };
    const report = {
      docs: await countSelected(snapshot, { filters: [], prefixes: [scope] }),
      blobs: await countBlobs(snapshot, [scope]),
      ...mapValues(found, (rows) => rows.length),
      first: mapValues(found, (rows) => rows.slice(0, limit || undefined)) as typeof found,
    };
    const { malformed, unresolved_links, conflicts } = report;
    if (!check || malformed + unresolved_links + conflicts === 0) return report;
    const message = `malformed documents: ${malformed}; unresolved links: ${unresolved_links}; conflicts: ${conflicts}`;
    throw new SheafError('CONFLICT', message, { details: report, help: ['status', '--limit', '0'] });
  },
});
