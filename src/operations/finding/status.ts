import { groupBy, mapValues } from '../../base/collections.js';
import { SheafError } from '../../base/errors.js';
import { compareText } from '../../document/header/ordering.js';
import { isFolderPage } from '../../document/keys.js';
import type { Reach } from '../../document/links/resolver.js';
import { countSelected } from '../../store/queries/documents.js';
import { caseCollisions } from '../../store/queries/folders.js';
import { linkHealth, malformedDocuments, staleDocuments, untypedDocuments } from '../../store/queries/health.js';
import { countBlobs } from '../../store/queries/objects.js';
import { defineRead } from '../core/operation.js';
import { flag, integer } from '../core/params.js';
import { kindProblems, staleByKind } from '../kinds/problems.js';
import { conflictRows } from '../sharing/conflicts.js';

export const status = defineRead({
  summary:
    "Report the bundle's health: malformed, invalid and untyped documents, unresolved links, missing pages, orphans, stale documents, conflicts",
  role: 'reader',
  params: {
    check: flag('Fail with CONFLICT on malformed or invalid documents, unresolved links or conflicts'),
    limit: integer('The most rows to show of each kind; 0 is all (default 10)'),
  },
  scans: true,
  async run({ check, limit = 10 }, { snapshot, caller }) {
    const { scope } = caller;
    const everyStale = [
      ...(await staleDocuments(snapshot, scope, Date.now())),
      ...(await staleByKind(snapshot, scope, Date.now())),
    ];
    const byId = groupBy(
      everyStale.sort((a, b) => a.stale_at - b.stale_at || compareText(a.id, b.id)),
      ({ id }) => id,
    );
    const stale = [...byId.values()].flatMap(([earliest]) => earliest ?? []);
    const { broken, orphans } = await linkHealth(snapshot, scope);
    const linksThatAre = (wanted: Reach['state']) =>
      broken.filter(({ state }) => state === wanted).map(({ from, to }) => ({ from, to }));
    const found = {
      malformed: await malformedDocuments(snapshot, scope),
      invalid: (await kindProblems(snapshot, scope)).map(({ id, problem }) => ({ id, problem })),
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
    const { malformed, invalid, unresolved_links, conflicts } = report;
    if (!check || malformed + invalid + unresolved_links + conflicts === 0) return report;
    const message = `malformed documents: ${malformed}; invalid documents: ${invalid}; unresolved links: ${unresolved_links}; conflicts: ${conflicts}`;
    throw new SheafError('CONFLICT', message, { details: report, help: ['status', '--limit', '0'] });
  },
});
