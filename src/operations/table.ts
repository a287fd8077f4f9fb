import { lazily } from '../base/waiting.js';
import { audit } from './access/audit.js';
import { memberAdd, memberHistory, memberList, memberRemove, memberSetRole, whoami } from './access/members.js';
import { tokenCreate, tokenList, tokenRevoke } from './access/tokens.js';
import { claimList, claimRelease, claimRenew, claimTake } from './claims/claims.js';
import { atomicBatch } from './core/atomic.js';
import type { Operation } from './core/operation.js';
import type { Given } from './core/params.js';
import { docMove, move } from './documents/move.js';
import { docRead } from './documents/read.js';
import { docUpdate, docWrite } from './documents/write.js';
import { tags } from './finding/grouping.js';
import { linkAdd, linkList, linkShow } from './finding/links.js';
import { listDocuments } from './finding/listing.js';
import { search } from './finding/search.js';
import { status } from './finding/status.js';
import { exportManifest, saveHeads } from './folders/heads.js';
import { importFiles } from './folders/import.js';
import { saveFiles } from './folders/save.js';
import { docDiff, docHistory, history } from './history/history.js';
import { revert } from './history/revert.js';
import { changes, diff, log } from './history/review.js';
import { restore } from './history/undo.js';
import { kindAdd } from './kinds/add.js';
import { kindList, kindShow } from './kinds/kinds.js';
import { newDocument } from './kinds/new.js';
import { deleteObject, docDelete } from './objects/deleting.js';
import { blobs, promote, pull } from './objects/objects.js';
import { configGet, configSet } from './sharing/config.js';
import { conflictList, conflictResolve, conflictShow } from './sharing/conflicts.js';
import { sync, syncStatus } from './sharing/sync.js';
import { gc, purge } from './upkeep/reclaiming.js';
import { backup, reindex, verify } from './upkeep/upkeep.js';

const single = {
  'doc.write': () => docWrite,
  'doc.update': () => docUpdate,
  'doc.read': () => docRead,
  'doc.delete': () => docDelete,
  'doc.move': () => docMove,
  'doc.history': () => docHistory,
  'doc.diff': () => docDiff,
  new: () => newDocument,
  'kind.list': () => kindList,
  'kind.show': () => kindShow,
  'kind.add': () => kindAdd,
  'claim.take': () => claimTake,
  'claim.renew': () => claimRenew,
  'claim.release': () => claimRelease,
  'claim.list': () => claimList,
  promote: () => promote,
  pull: () => pull,
  delete: () => deleteObject,
  move: () => move,
  list: () => listDocuments,
  tags: () => tags,
  blobs: () => blobs,
  search: () => search,
  status: () => status,
  'link.add': () => linkAdd,
  'link.show': () => linkShow,
  'link.list': () => linkList,
  import: () => importFiles,
  export: () => exportManifest,
  save: () => saveFiles,
  'save.heads': () => saveHeads,
  history: () => history,
  changes: () => changes,
  log: () => log,
  diff: () => diff,
  restore: () => restore,
  revert: () => revert,
  'member.list': () => memberList,
  'member.add': () => memberAdd,
  'member.set-role': () => memberSetRole,
  'member.remove': () => memberRemove,
  'member.history': () => memberHistory,
  whoami: () => whoami,
  'token.create': () => tokenCreate,
  'token.list': () => tokenList,
  'token.revoke': () => tokenRevoke,
  audit: () => audit,
  sync: () => sync,
  'sync.status': () => syncStatus,
  'conflict.list': () => conflictList,
  'conflict.show': () => conflictShow,
  'conflict.resolve': () => conflictResolve,
  'config.get': () => configGet,
  'config.set': () => configSet,
  verify: () => verify,
  reindex: () => reindex,
  backup: () => backup,
  gc: () => gc,
  purge: () => purge,
} satisfies Record<string, () => Operation>;

/** An operation's module is loaded when the operation is first asked for, which keeps the CLI's start short. */
function onDemand<Name extends string>(getters: Record<Name, () => Operation>): Readonly<Record<Name, Operation>> {
  const operations = {} as Record<Name, Operation>;
  for (const name in getters) Object.defineProperty(operations, name, { get: getters[name], enumerable: true });
  return operations;
}

const table = { ...single, batch: lazily(() => atomicBatch(onDemand(single))) };

/** Everything that Sheaf can do to a bundle. The CLI, `batch`, HTTP, MCP and the library are adapters over it. */
export const OPERATIONS = onDemand(table);

export type OperationName = keyof typeof table;
type Definition<Name extends OperationName> = ReturnType<(typeof table)[Name]>;
export type InputOf<Name extends OperationName> = Given<Definition<Name>['params']>;
export type ReceiptOf<Name extends OperationName> = Awaited<ReturnType<Definition<Name>['run']>> & {
  warnings?: { code: string; message: string }[];
  replayed?: true;
  /** Of a claim, or a write under one: whether it holds for all clones. */
  scope?: 'local' | 'shared';
  /** Of a write that changes a kind. */
  made_invalid?: number;
};
