import { SheafError, usage } from '../../base/errors.js';
import { randomText } from '../../base/random.js';
import { millisecondsIn } from '../../base/spans.js';
import {
  type Claim,
  CLAIM_FIELD,
  CLAIM_PREFIX,
  claimableFrom,
  claimIn,
  endOf,
  withClaim,
} from '../../document/claims.js';
import { fieldNamed, type Fields, textOf, typedValue } from '../../document/header/fields.js';
import { idOf, keyOfId } from '../../document/keys.js';
import { stateOf } from '../../document/kinds/standing.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { decodeDocument } from '../../document/text.js';
import { documentRows, fieldsOfRow } from '../../store/queries/documents.js';
import { pastState } from '../../store/queries/history.js';
import { kindsOf } from '../../store/queries/kinds.js';
import { unsettledKeys } from '../../store/queries/sharing.js';
import { sortedDocuments } from '../../store/queries/sorting.js';
import { claimedIds, readyDocuments } from '../../store/queries/work.js';
import type { Head } from '../../store/snapshot.js';
import { actorName } from '../core/caller.js';
import { fieldsOfHead, fieldsOfVersion, stageText } from '../core/headers.js';
import { notFound } from '../core/lookup.js';
import { defineClaimWrite, defineRead, type WriteContext } from '../core/operation.js';
import { pageByOffset, PAGING } from '../core/paging.js';
import {
  atMostOne,
  claimText,
  flag,
  id,
  invalid,
  line,
  map,
  type Parsed,
  parsedLine,
  required,
  version,
} from '../core/params.js';
import { readCommand } from '../core/preconditions.js';
import { assignmentsOf } from '../documents/write.js';
import { doubtsAbout } from '../finding/doubts.js';
import { selectionOf, WORK_FILTERS } from '../finding/filters.js';
import { sortKeysOf } from '../finding/listing.js';
import { typedByKind } from '../kinds/typed-set.js';
import { claimedHead } from './holding.js';
import { hadEmptyFences } from './keeping.js';

const DEFAULT_LEASE = '15m';

const lease = parsedLine(
  `How long before another worker may take it over, such as 90s or 2h (default ${DEFAULT_LEASE})`,
  leaseMs,
);

export function leaseMs(text: string = DEFAULT_LEASE, name = 'lease'): number {
  const milliseconds = millisecondsIn(text);
  if (milliseconds === undefined) throw invalid(name, 'a time such as 90s, 15m or 2h');
  return milliseconds;
}

const heldClaim = required(claimText('The claim, as claim take gave it'));

function endOfLease(forMs = leaseMs()): string {
  return new Date(Date.now() + forMs).toISOString();
}

async function storeClaim(context: WriteContext, head: Head, claim: Claim | undefined, set: Fields = {}) {
  const { transaction, staging } = context;
  const old = decodeDocument(await transaction.bytes(head));
  const typed = await typedByKind(transaction, set, () => fieldsOfHead(transaction, head));
  const { text, fields } = withClaim(
    old,
    claim,
    assignmentsOf({ set: typed.set }),
    !claim && (await hadEmptyFences(transaction, head)),
  );
  const content = await stageText(staging, typed.finish(text), fields);
  transaction.state.has_claims = 1;
  transaction.claimedKeys.push(head.key);
  const { version, revision } = await transaction.put(
    head.key,
    { ...content, sameBodyAs: head.version },
    DOCUMENT_TYPE,
  );
  return { id: idOf(head.key), version, revision };
}

async function namedHead({ transaction, caller }: WriteContext, key: string): Promise<Head> {
  const head = await transaction.head(key);
  if (!head) throw await notFound(transaction, caller, key);
  const fields = await fieldsOfHead(transaction, head);
  if (claimableFrom(fields) <= Date.now()) return head;
  const { by, until } = claimIn(fields) ?? {};
  const id = idOf(head.key);
  if (by === undefined)
    throw new SheafError('CONFLICT', `${id} has a field named claim of its own, and so cannot be claimed`, {
      details: { reason: 'not_claimable', id },
      help: readCommand(key),
    });
  throw new SheafError('CONFLICT', `${id} is claimed by ${by} until ${until}`, {
    details: { reason: 'claim_held', id, by, until },
    help: ['claim', 'list'],
  });
}

async function firstReadyHead(context: WriteContext, input: Parsed<typeof CHOICE>): Promise<Head> {
  const { transaction, caller } = context;
  const selection = selectionOf({ ...input, ready: true }, caller);
  const keys = sortKeysOf(input);
  // A document that is in conflict with the branch cannot be claimed for all clones, and must not hold up the others.
  const unsettled = new Set(transaction.state.shared ? await unsettledKeys(transaction) : []);
  const page = { limit: unsettled.size + 1 };
  const ready =
    keys.length > 0
      ? await sortedDocuments(transaction, selection, keys, page)
      : await readyDocuments(transaction, selection, page);
  for (const { id } of ready) {
    const head = await transaction.peek(keyOfId(id));
    if (head && !unsettled.has(head.key)) return head;
  }
  const hasWorkflow = (await kindsOf(transaction)).all.some(({ kind }) => kind?.workflow);
  const doubts: string[] = [];
  await doubtsAbout({ snapshot: transaction, caller, warn: ({ message }) => doubts.push(message) }, selection, {
    isEmpty: true,
  });
  const why = hasWorkflow ? doubts : ['no kind has a workflow'];
  throw new SheafError('NOT_FOUND', ['no document is ready', ...why].join('; '), {
    details: { reason: 'none_ready' },
    help: hasWorkflow ? ['claim', 'list'] : ['kind', 'list'],
  });
}

const CHOICE = {
  ...WORK_FILTERS,
  sort: line("Take the first by these fields, as in priority,-due; by default by its workflow's order"),
};

export const claimTake = defineClaimWrite({
  summary: 'Claim a document, or else the first that is ready, so that no other worker takes it',
  role: 'writer',
  scans: true,
  params: { id: id("The document's id; it needs no kind"), lease, ...CHOICE },
  check(input) {
    for (const name of Object.keys(CHOICE)) atMostOne<string>(input, 'id', name);
  },
  async run(input, context) {
    const head = await (input.id === undefined ? firstReadyHead(context, input) : namedHead(context, input.id));
    const claim = { by: actorName(context.caller), id: CLAIM_PREFIX + randomText(20), until: endOfLease(input.lease) };
    return { ...(await storeClaim(context, head, claim)), claim: claim.id, until: claim.until };
  },
});

async function ownClaim({ transaction, caller }: WriteContext, id: string) {
  const { head, claim } = await claimedHead(transaction, caller, id);
  if (claim.by === actorName(caller) || caller.role === 'admin') return { head, claim };
  throw new SheafError(
    'FORBIDDEN',
    `that is the claim of ${claim.by}, and only they or an admin can renew or release it`,
    {
      details: { by: claim.by, actor: actorName(caller) },
      help: ['whoami'],
    },
  );
}

export const claimRenew = defineClaimWrite({
  summary: 'Extend a claim from now',
  role: 'writer',
  params: { claim: heldClaim, lease },
  async run(input, context) {
    const { head, claim } = await ownClaim(context, input.claim);
    const until = endOfLease(input.lease);
    return { ...(await storeClaim(context, head, { ...claim, until })), claim: claim.id, until };
  },
});

/** What ends a document's work, unless that has ended already, or has been put out of the open states since `version`. */
async function doneFields({ transaction, warn }: WriteContext, head: Head, version?: string): Promise<Fields> {
  const fields = await fieldsOfHead(transaction, head);
  const kind = (await kindsOf(transaction)).governing(fields);
  if (!kind?.workflow || stateOf(kind, fields) === 'done') return {};
  const { field, open, done } = kind.workflow;
  const stateIn = (header: Fields) => textOf(fieldNamed(header, field) ?? '');
  const state = stateIn(fields);
  const taken =
    version === undefined || open.includes(state) ? undefined : await pastState(transaction, head.key, version);
  if (!taken || stateIn(await fieldsOfVersion(transaction, taken)) === state)
    return { [field]: typedValue(done[0] ?? '') };
  warn({
    code: 'STATE_KEPT',
    message: `${idOf(head.key)} is not marked as done, since its ${field} has been set to ${state}`,
  });
  return {};
}

export const claimRelease = defineClaimWrite({
  summary: 'End a claim, and set fields in the same write',
  role: 'writer',
  params: {
    claim: heldClaim,
    set: map('Sets a field'),
    done: flag("Also set the first done value of the document's workflow"),
    taken_version: version('With done: leave a state that is not open, if it was set after this version'),
  },
  async run(input, context) {
    const { head } = await ownClaim(context, input.claim);
    const set = { ...(input.done && (await doneFields(context, head, input.taken_version))), ...input.set };
    if (Object.keys(set).some((name) => name.split('.')[0] === CLAIM_FIELD))
      throw usage('only the claim commands set the field claim');
    return { ...(await storeClaim(context, head, undefined, set)), released: true };
  },
});

export const claimList = defineRead({
  summary: 'Show who has claimed what',
  role: 'reader',
  params: { prefix: WORK_FILTERS.prefix, by: line('Only the claims of this actor'), ...PAGING },
  scans: true,
  async run(input, { snapshot, caller }) {
    const documents = await documentRows(snapshot, await claimedIds(snapshot, [input.prefix, caller.scope]));
    const all = documents.flatMap((row) => {
      const claim = claimIn(fieldsOfRow(row));
      if (!claim || claim.by !== (input.by ?? claim.by)) return [];
      return {
        id: row.id,
        title: row.title,
        by: claim.by,
        claim: claim.id,
        until: claim.until,
        expired: endOf(claim) <= Date.now(),
      };
    });
    const { rows, next_cursor } = pageByOffset(all, input);
    return { count: all.length, claims: rows, next_cursor };
  },
});
