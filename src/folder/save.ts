import { existsSync } from 'node:fs';
import { SheafError, usage } from '../base/errors.js';
import type { Executor } from '../client/executor.js';
import { allows } from '../document/roster.js';
import { claimLost } from '../operations/claims/holding.js';
import { EVERYDAY_REASONS } from './disk/listing.js';
import { RECORD_NAME } from './disk/names.js';
import { FolderExecutor } from './executor.js';
import type { Survey } from './inward/survey.js';
import { storeAndRevision } from './news.js';
import { recoverPlacing } from './outward/finishing.js';
import { ExportedFolder } from './record/exported-folder.js';
import { existingFolder, type FolderCall } from './record/local-state.js';
import { type FolderRecord, RecordInMemory } from './record/record.js';
import { realPathOf } from './record/working-folder.js';
import { bringInStep } from './rounds.js';
import { type Saving, startSaving } from './saving.js';
import { failureFor, type Troubles, troublesOf, warningsOfLeftFiles, warningsOfSurvey } from './troubles.js';

export interface SaveOptions {
  /** Report what would happen, and change nothing. */
  dry_run?: boolean;
  /** Also take in the changes that are held. */
  yes?: boolean;
  /** In an exported folder: also take what ignore files exclude. A working folder goes by its checkout. */
  no_ignore?: boolean;
  /** Why the edits were made. */
  message?: string;
}

/** A folder that can be saved, and the executor through which its edits go. */
export interface Target {
  record: FolderRecord;
  executor: Executor;
  isWorkingFolder: boolean;
}

/** A working folder's edits are stored as its owner's, so whoever asks for that must be able to store any of them. */
export async function requireFullWriter(executor: Executor): Promise<string> {
  const { actor, role, prefix } = (await executor.call('whoami', {})).result;
  if (allows(role, 'writer') && !prefix) return actor;
  throw new SheafError(
    'FORBIDDEN',
    `this needs the role writer with no prefix, and ${actor} acts as ${role}${prefix ? ` under ${prefix}` : ''}`,
    {
      details: { actor, role, required: 'writer' },
      help: ['whoami'],
    },
  );
}

/** The edits in a working folder are under no claim, and a worker who has lost one is at least not told that they are saved. */
async function requireClaim(executor: Executor, claim: string | undefined): Promise<void> {
  if (claim === undefined) return;
  const { claims } = (await executor.call('claim.list', { limit: 0 })).result;
  if (!claims.some((row) => row.claim === claim)) throw claimLost(claim);
}

/** With no folder named, it is the current one if that was exported, and else the working folder. */
export async function findTarget(call: FolderCall, folder: string | undefined, noIgnore?: boolean): Promise<Target> {
  const { executor } = call;
  const keeper = executor instanceof FolderExecutor ? executor.keeper() : undefined;
  const isNamed = folder === undefined ? !existsSync(RECORD_NAME) : realPathOf(folder) === keeper?.folder.root;
  if (keeper && isNamed) {
    if (noIgnore && !keeper.folder.noIgnore)
      throw usage('a working folder takes ignored files only if it was checked out with --no-ignore');
    await requireFullWriter(executor);
    await requireClaim(keeper.owner, call.settings.credentials.held?.claim);
    return { record: keeper.folder, executor: keeper.owner, isWorkingFolder: true };
  }
  const record = ExportedFolder.open(call, existingFolder(folder ?? '.'), noIgnore);
  if (!record) {
    const what =
      folder === undefined
        ? 'there is no working folder'
        : `${folder} is neither the working folder nor an exported one`;
    throw new SheafError('NOT_FOUND', `${what}; checkout or export makes one`, {
      details: { reason: 'no_folder' },
      help: ['checkout', '--help'],
    });
  }
  if (record.store === (await storeAndRevision(executor)).store) return { record, executor, isWorkingFolder: false };
  throw new SheafError(
    'CONFLICT',
    `${record.root} was exported from another bundle; import takes its files as new ones`,
    {
      details: { reason: 'other_export' },
      help: ['import', '--help'],
    },
  );
}

/** What a save has done, as its receipt. */
export function receiptOf(saving: Saving, whole: Survey | undefined, troubles: Troubles) {
  const everyday = new Set(Object.values(EVERYDAY_REASONS));
  const skipped = [...(whole?.skipped ?? []).filter(({ reason }) => !everyday.has(reason)), ...troubles.tokens];
  // Only a new document that has no type is news.
  const warnings = [
    ...saving.warnings.filter(({ code }) => code !== 'UNTYPED' || saving.tally.added > 0),
    ...warningsOfSurvey(whole),
    ...warningsOfLeftFiles(troubles),
  ];
  return {
    ...saving.tally,
    ignored: whole?.ignored.length,
    revision: saving.record.notes().revision,
    dry_run: saving.dryRun,
    skipped: skipped.length > 0 ? skipped : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
}

/** Saves a whole folder. It fails, once all else is in step, where a file is held or in conflict. */
export async function saveWhole<More extends object>(saving: Saving, isWorkingFolder: boolean, more: More) {
  const { revision: prev_revision } = await storeAndRevision(saving.executor);
  const whole = await bringInStep(saving, 'all', { forced: true });
  const troubles = troublesOf(saving.record);
  const result = { ...more, ...receiptOf(saving, whole, troubles) };
  const failure = failureFor(troubles, result, isWorkingFolder);
  if (failure) throw Object.assign(failure, { revision: result.revision });
  return { result, revision: result.revision, prev_revision, diff: saving.diff, warnings: result.warnings ?? [] };
}

export async function saveFolder(
  call: FolderCall,
  folder: string | undefined,
  { dry_run, yes, no_ignore, message }: SaveOptions,
) {
  const { record, executor, isWorkingFolder } = await findTarget(call, folder, no_ignore);
  const saving = startSaving({
    ...call,
    executor,
    record: dry_run ? await copyForDryRun(record) : record,
    yes,
    message,
    dryRun: dry_run,
    retries: true,
  });
  const { actor } = call.settings.credentials;
  const owner = isWorkingFolder && actor !== undefined ? (await executor.call('whoami', {})).result.actor : actor;
  if (owner !== actor)
    saving.warnings.push({
      code: 'SAVED_AS_OWNER',
      message: `a working folder's edits are recorded as its owner's, ${owner}, and not as ${actor}'s; an exported folder's are the caller's`,
    });
  return saveWhole(saving, isWorkingFolder, {});
}

function copyForDryRun(record: FolderRecord): Promise<FolderRecord> {
  return record.exclusive(() => {
    recoverPlacing(record);
    return Promise.resolve(RecordInMemory.copyOf(record));
  });
}
