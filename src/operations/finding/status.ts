import { mapValues } from '../../base/collections.js';
import { SheafError } from '../../base/errors.js';
import { isFolderPage } from '../../document/keys.js';
import type { Reach } from '../../document/links/resolver.js';
import { countSelected } from '../../store/queries/documents.js';
import { caseCollisions } from '../../store/queries/folders.js';
import { linkHealth, malformedDocuments, staleDocuments, untypedDocuments } from '../../store/queries/health.js';
import { countBlobs } from '../../store/queries/objects.js';
import { defineRead } from '../core/operation.js';
import { flag, integer } from '../core/params.js';
import { conflictRows } from '../sharing/conflicts.js';

export const status = defineRead({
  summary:
    "Report the bundle's health: malformed and untyped documents, unresolved links, missing pages, orphans, stale documents, conflicts",
  role: 'reader',
  params: {
    check: flag('Fail with CONFLICT on malformed documents, unresolved links or conflicts'),
    limit: integer('The most rows to show of each kind; 0 is all (default 10)'),
  },
  scans: true,
  async run({ check, limit = 10 }, { snapshot, caller }) {
    const { scope } = caller;
    const stale = await staleDocuments(snapshot, scope, Date.now());
    const { broken, orphans } = await linkHealth(snapshot, scope);
    const linksThatAre = (wanted: Reach['state']) =>
      broken.filter(({ state }) => state === wanted).map(({ from, to }) => ({ from, to }));
    const found = {
      malformed: await malformedDocuments(snapshot, scope),
      untyped: (await untypedDocuments(snapshot, scope)).filter(({ id }) => !isFolderPage(id)),
      unresolved_links: linksThatAre('unresolved'),
      missing_pages: linksThatAre('missing_page'),
      site_links: linksThatAre('site_link'),
      orphans: orphans.filter((id) => !isFolderPage(id)).map((id) => ({ id })),
      stale: stale.map(({ id, stale_at }) => ({ id, stale_after: new Date(stale_at).toISOString() })),
      case_collisions: await caseCollisions(snapshot, scope),
      conflicts: await conflictRows(snapshot, caller),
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
