import { messageOf, toSheafError, type Warning } from '../base/errors.js';
import { nextTurn, succeeds } from '../base/waiting.js';
import type { Settings } from '../client/connect.js';
import type { Executor } from '../client/executor.js';
import { LocalExecutor, type Run } from '../client/local.js';
import type { Call } from '../operations/core/dispatch.js';
import type { Host } from '../operations/core/host.js';
import { keysOf, type OperationRequest } from '../operations/core/request.js';
import type { Outcome } from '../protocol/envelope.js';
import { hasNews } from './news.js';
import { filesToErase, purgeWithFiles } from './outward/erasing.js';
import type { WorkingFolder } from './record/working-folder.js';
import { bringInStep, type Scope } from './rounds.js';
import { startSaving } from './saving.js';
import { keysThatMatter, pathsOfKeys, pathsOfKinds } from './scopes.js';
import { folderStatus, troublesOf, warningsOf, warningsOfSurvey } from './troubles.js';

/** Keeps a working folder in step around the calls of one process. */
export class Keeper {
  /** Edits are stored as the folder's owner's, whoever makes the call that finds them. */
  readonly owner: Executor;
  /** For the files that a folder holds when it is checked out, which are nobody's edits. */
  readonly adopter: Executor;
  private lastLook: Promise<unknown> = Promise.resolve();
  private lastFollowing: Promise<unknown> = Promise.resolve();
  private nextFollowing: Promise<Warning[]> | undefined;

  constructor(
    readonly folder: WorkingFolder,
    host: Host,
    private readonly settings: Settings,
  ) {
    this.owner = new LocalExecutor(host, { folderOwner: folder.place.owner });
    this.adopter = new LocalExecutor(host, { folderOwner: folder.place.owner, command: 'checkout' });
  }

  /** Takes in the edits that could change a call's answer. Calls leave in the order in which they came. */
  accompany(call: Call): Promise<Run> {
    const ready = this.lastLook.then(async (): Promise<Run> => {
      const keys = keysThatMatter(call.request);
      if (keys === undefined) return () => call.run();
      const warnings = await this.before(call.request, keys);
      return () => this.runAndFollow(call, warnings);
    });
    this.lastLook = succeeds(ready);
    return ready;
  }

  private async save(scope: Scope, forced: boolean): Promise<Warning[]> {
    const saving = startSaving({ executor: this.owner, record: this.folder, settings: this.settings });
    const whole = await bringInStep(saving, scope, { forced });
    // Most people's notes have no type, and a listing is not the place to hear of it.
    return [...saving.warnings.filter(({ code }) => code !== 'UNTYPED'), ...warningsOfSurvey(whole)];
  }

  private async before(request: OperationRequest, keys: 'all' | string[]): Promise<Warning[]> {
    // A purge must not store what its file holds. If that file has been renamed, though, the store must hear of it.
    if (request.name === 'purge')
      return filesToErase(this.folder, keysOf(request)).length > 0
        ? []
        : this.save(pathsOfKeys(this.folder, keysOf(request)), false);
    try {
      return await this.save(
        keys === 'all' ? keys : [...pathsOfKeys(this.folder, keys), ...pathsOfKinds(this.folder, request)],
        false,
      );
    } catch (error) {
      // Somebody who may only read the bundle's files can still read the bundle.
      const failure = toSheafError(error);
      if (
        request.operation.kind !== 'read' ||
        !['permission_denied', 'read_only', 'disk_full'].includes(String(failure.details.reason))
      )
        throw failure;
      return [
        { code: 'FOLDER_NOT_SAVED', message: `the working folder's edits are not in this answer: ${failure.message}` },
      ];
    }
  }

  private async runAndFollow(call: Call, earlier: readonly Warning[]): Promise<Outcome> {
    const { name } = call.request;
    const outcome = await (name === 'purge' ? purgeWithFiles(this.folder, call) : call.run()).catch(
      async (error: unknown) => {
        // A sync that ends in a conflict has still brought other keys.
        await this.after(toSheafError(error).revision);
        throw error;
      },
    );
    const later = await this.after(outcome.revision);
    const scope = call.caller?.scope ?? '';
    const mine = [...(scope === '' ? [...earlier, ...later] : []), ...warningsOf(troublesOf(this.folder, scope))];
    const warnings = [...outcome.warnings, ...mine];
    const showsFolder = scope === '' && (name === 'status' || name === 'sync.status');
    const result = {
      ...outcome.result,
      ...(showsFolder && { folder: folderStatus(this.folder, this.folder.size()) }),
      ...(mine.length > 0 && { warnings }),
    };
    return { ...outcome, result, warnings };
  }

  /** Brings the files up to a revision. The call itself has landed, so a failure here is only a warning. */
  private async after(revision: number | undefined): Promise<Warning[]> {
    try {
      const isBehind = revision !== undefined && revision !== this.folder.notes().revision;
      const mayBeResolved = () => this.folder.troubled().some(({ trouble }) => trouble === 'conflict');
      return isBehind || (mayBeResolved() && (await hasNews(this.owner, this.folder))) ? await this.follow() : [];
    } catch (error) {
      return [
        {
          code: 'FOLDER_NOT_SAVED',
          message: `the working folder is not up to date: ${messageOf(error)}; see sheaf save`,
        },
      ];
    }
  }

  /** Calls that end while the files are being written share the next turn. */
  private follow(): Promise<Warning[]> {
    this.nextFollowing ??= this.lastFollowing.then(nextTurn).then(() => {
      this.nextFollowing = undefined;
      return this.save([], true);
    });
    this.lastFollowing = succeeds(this.nextFollowing);
    return this.nextFollowing;
  }
}
