import { usage, type Warning } from '../../base/errors.js';
import { foreignHeaderIn } from '../../document/header/sections.js';
import { idOf, isDocumentKey, isFolderPage } from '../../document/keys.js';
import { labelOf, refusalOf } from '../../document/reading.js';
import { flawedAmong } from '../../store/queries/documents.js';
import type { Offer, Transaction } from '../../store/write/transaction.js';
import { keepingClaim } from '../claims/keeping.js';
import { KindChecks } from '../kinds/checks.js';
import type { Caller } from './caller.js';
import { readHeader } from './headers.js';
import type { WriteContext } from './operation.js';

const MAX_WARNINGS = 100;

/**
 * Where stored documents come from.
 * - `author`: a caller who can mend them, so a malformed one is refused.
 * - `patch`: a caller who changes a part of one, and answers only for what that makes worse.
 * - `outside`: a folder or a branch, whose files must not be lost, so they are stored with warnings.
 * - `store`: this store, where they have been admitted before.
 * - `relink`: this store, with their links changed. They may be malformed still, but not in breach of a kind anew.
 */
export type ContentSource = 'author' | 'patch' | 'outside' | 'store' | 'relink';

/** One request of a write. */
export interface Step {
  source: ContentSource;
  /** Refuse a document that has no type. */
  strict?: boolean;
  /** It is a claim command or a sync. Any other write keeps the claim that a head has. */
  setsClaims?: boolean;
  /** Its place in an atomic batch. */
  index?: number;
  warn(warning: Warning): void;
}

/**
 * The one check of what a write stores. It runs on the final bytes, and inside the write's transaction, so a refusal
 * takes the whole write back.
 */
export class Admission {
  private readonly kinds: KindChecks;

  /** With no caller, the write is a sync, which is trusted. */
  constructor(
    private readonly context: Pick<WriteContext, 'transaction' | 'staging'>,
    caller?: Caller,
  ) {
    this.kinds = new KindChecks(context.transaction, caller);
  }

  /** Runs a request's handler, and checks what that has put. */
  async step<Receipt>(step: Step, handler: () => Promise<Receipt>): Promise<Receipt> {
    const { transaction } = this.context;
    const outer = transaction.amend;
    transaction.amend = async (key, content, predecessor) => {
      await this.kinds.beforePut(key);
      return step.setsClaims ? content : keepingClaim(this.context, { key, content, predecessor }, step.warn);
    };
    const receipt = await handler().finally(() => {
      transaction.amend = outer;
    });
    const documents = transaction.takeOffers().filter(({ key }) => isDocumentKey(key));
    if (step.source === 'outside') await warnAbout(transaction, documents, step);
    else if (step.source === 'author' || step.source === 'patch')
      for (const document of documents) await check(transaction, document, step);
    await this.kinds.afterStep(documents, step);
    return receipt;
  }

  /** Checks kinds, once all the requests of the write have run. Returns what to add to its receipt. */
  finish(warn: Step['warn']): Promise<{ made_invalid?: number }> {
    return this.kinds.finish(warn);
  }
}

async function check(
  transaction: Transaction,
  { key, content, replaces }: Offer,
  { source, strict, warn }: Step,
): Promise<void> {
  const { fields, fault } = await readHeader(transaction, content);
  const isUntyped = labelOf(fields, 'type') === null && !isFolderPage(idOf(key));
  if (!fault && !isUntyped) return;
  const before = source === 'patch' && replaces ? await readHeader(transaction, { ...replaces }) : undefined;
  if (fault && !before?.fault) throw refusalOf(fault);
  if (fault) warn(malformedWarning(key, fault.message));
  const wasUntyped = before && labelOf(before.fields, 'type') === null;
  if (!isUntyped || (wasUntyped && !strict)) return;
  const foreign = foreignHeaderIn((await transaction.bytes(content)).toString('utf8', 0, 1024));
  const message = foreign
    ? `${key} has no type: it starts with ${foreign}, which Sheaf cannot read`
    : `${key} has no type in its frontmatter, or no frontmatter`;
  if (strict) throw usage(`${message}; --strict refuses that`);
  warn({ code: 'UNTYPED', message });
}

/** There may be very many, so they are parsed in bulk on their way into the indexes, which are then asked. */
async function warnAbout(transaction: Transaction, documents: readonly Offer[], { warn }: Step): Promise<void> {
  const ids = documents.filter(({ isChange }) => isChange).map(({ key }) => idOf(key));
  const flawed = await flawedAmong(transaction, ids);
  const malformed = flawed.flatMap(({ key, problem }) => (problem === null ? [] : malformedWarning(key, problem)));
  for (const warning of malformed.slice(0, MAX_WARNINGS)) warn(warning);
  const more = malformed.length - MAX_WARNINGS;
  if (more > 0) warn({ code: 'MORE_WARNINGS', message: `${more} more documents are malformed; see sheaf status` });

  const untyped = flawed.filter(({ key, problem }) => problem === null && !isFolderPage(idOf(key)));
  const [first] = untyped;
  if (!first) return;
  const count = untyped.length === 1 ? '1 document has' : `${untyped.length} documents have`;
  warn({ code: 'UNTYPED', message: `${count} no type, such as ${first.key}; see sheaf status` });
}

export function malformedWarning(key: string, problem: string): Warning {
  return { code: 'MALFORMED', message: `${key} is malformed, and is kept as it is: ${problem}` };
}
