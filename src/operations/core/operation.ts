import type { Warning } from '../../base/errors.js';
import type { Cancellation } from '../../base/waiting.js';
import type { Role } from '../../document/roster.js';
import type { SyncHost } from '../../git/session.js';
import type { Outcome } from '../../protocol/envelope.js';
import type { Snapshot } from '../../store/snapshot.js';
import type { Staging } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import type { Admission, ContentSource } from './admission.js';
import type { Staged } from './byte-params.js';
import type { Caller } from './caller.js';
import { claimText, flag, line, type Params, type Parsed, requestId } from './params.js';

interface Context {
  caller: Caller;
  /** Long work should look at it now and then. */
  cancellation?: Cancellation;
  warn(warning: Warning): void;
}

export interface ReadContext extends Context {
  snapshot: Snapshot;
  /** Adds to the outcome what is not part of the receipt. */
  attach(extras: Pick<Outcome, 'content' | 'retargeted'>): void;
}

export interface WriteContext extends Context {
  transaction: Transaction;
  staging: Staging;
  admission: Admission;
}

/** A task runs its own transactions. */
export type TaskContext = Context & SyncHost;

interface Description<Spec extends Params> {
  summary: string;
  /** The lowest role that may call it. */
  role: Role;
  params: Spec;
  /** It is about the store as a whole, so a token with a prefix may not call it. */
  wholeStore?: true;
  /** It uses the host's paths or commands, so no server offers it. */
  localOnly?: true;
  /** It can replace or remove what is there. */
  destructive?: true;
  /** Its time grows with the bundle, so silence from it is no sign of failure. */
  slow?: true;
  /** A read that may look at every key. An atomic batch that also writes may hold only so many of these. */
  scans?: true;
  /** Fields of the receipt that are shown once, and never stored for a replay. */
  secret?: readonly string[];
  /** Checks of the input as a whole that need no store. */
  check?(input: Parsed<NoInfer<Spec>>): void;
}

interface Definition<Spec extends Params, Receipt, RunContext> extends Description<Spec> {
  run(input: Staged<Parsed<Spec>>, context: RunContext): Promise<Receipt>;
}

interface WriteDefinition<Spec extends Params, Receipt, Prepared> extends Description<Spec> {
  /** Where the documents that it stores come from, which decides how they are admitted. By default `author`. */
  source?(input: Parsed<NoInfer<Spec>>): ContentSource;
  /** It is one of the claim commands. */
  setsClaims?: true;
  /** Work that needs no store, such as parsing, and so is done before the write lock is taken. */
  prepare?(input: Staged<Parsed<NoInfer<Spec>>>, staging: Staging): Promise<Prepared>;
  /** Where this very call changes nothing, the read that stands in for it, so that it takes no write lock. */
  asRead?(given: Record<string, unknown>): ReadOperation | undefined;
  run(input: Staged<Parsed<Spec>>, context: WriteContext, prepared: Prepared): Promise<Receipt>;
}

export type ReadOperation = Definition<Params, object, ReadContext> & { kind: 'read' };
export type WriteOperation = WriteDefinition<Params, object, unknown> & { kind: 'write' };
export type TaskOperation = Definition<Params, object, TaskContext> & { kind: 'task' };

/** Something that Sheaf can do, defined once for every interface. */
export type Operation = ReadOperation | WriteOperation | TaskOperation;

/** Runs in one snapshot. */
export function defineRead<Spec extends Params, Receipt extends object>(
  definition: Definition<Spec, Receipt, ReadContext>,
) {
  return { ...definition, kind: 'read' as const };
}

export const message = line('Why the write is made; log shows it');

/** A write of what never travels through Git, such as tokens. It gets the inputs `request_id` and `message`. */
export function defineUnsharedWrite<Spec extends Params, Receipt extends object, Prepared = undefined>(
  definition: WriteDefinition<Spec, Receipt, Prepared>,
) {
  return { ...definition, kind: 'write' as const, params: { ...definition.params, request_id: requestId, message } };
}

const shared = flag('Compare-and-swap across all clones: the write lands on the shared branch and here, or nowhere');

const local = flag('Keep a claim, or a write under one, on this clone until its next sync');

export const fence = claimText('Write only while this claim stands; the CLI takes SHEAF_CLAIM by default');

/** Runs in one transaction, and changes only objects. It also gets the inputs `shared`, `claim` and `local`. */
export function defineWrite<Spec extends Params, Receipt extends object, Prepared = undefined>(
  definition: WriteDefinition<Spec, Receipt, Prepared>,
) {
  const write = defineUnsharedWrite(definition);
  return { ...write, params: { ...write.params, shared, claim: fence, local } };
}

/** A write that changes a document's claim. */
export function defineClaimWrite<Spec extends Params, Receipt extends object>(
  definition: WriteDefinition<Spec, Receipt, undefined>,
) {
  const write = defineUnsharedWrite({ ...definition, source: () => 'patch' as const, setsClaims: true as const });
  return { ...write, params: { ...write.params, shared, local } };
}

/** Opens its own snapshots and transactions, as `sync` and `gc` must. */
export function defineTask<Spec extends Params, Receipt extends object>(
  definition: Definition<Spec, Receipt, TaskContext>,
) {
  return { ...definition, kind: 'task' as const };
}
