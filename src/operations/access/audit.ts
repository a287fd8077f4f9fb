import { auditEvents } from '../../store/queries/audit.js';
import { defineRead } from '../core/operation.js';
import { cutPage, pageSize, PAGING, placeOf } from '../core/paging.js';
import { line } from '../core/params.js';
import { PERIOD, periodOf } from '../history/period.js';

export const audit = defineRead({
  summary:
    'List what has been done to members, tokens, kinds and settings, and each purge, gc and backup, newest first',
  role: 'admin',
  wholeStore: true,
  params: {
    member: line('Only what this member did, or what was done to them and their tokens'),
    ...PERIOD,
    ...PAGING,
  },
  async run(input, { snapshot }) {
    const [before] = placeOf<[number]>(input, Number.MAX_SAFE_INTEGER);
    const wanted = { member: input.member?.normalize('NFC'), ...periodOf(input) };
    const found = await auditEvents(snapshot, wanted, { before, limit: pageSize(input) + 1 });
    const { rows, next_cursor } = cutPage(found.rows, pageSize(input), ({ id }) => [id]);
    const events = rows.map(({ timestamp, actor, action, subject, detail }) => ({
      timestamp,
      actor,
      action,
      subject,
      detail,
    }));
    return { count: found.count, events, next_cursor };
  },
});
