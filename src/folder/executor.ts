import { existsSync } from 'node:fs';
import { openHost, type Settings } from '../client/connect.js';
import type { Executor } from '../client/executor.js';
import { LocalExecutor, type Run } from '../client/local.js';
import type { Call } from '../operations/core/dispatch.js';
import type { Layout } from '../store/layout.js';
import { Keeper } from './keeper.js';
import { WorkingFolder } from './record/working-folder.js';

/** Runs operations on a local bundle, and keeps its working folder in step if it has one. */
export class FolderExecutor extends LocalExecutor {
  /** The same bundle and caller, with no look at the folder. */
  readonly plain: Executor;
  private opened: WorkingFolder | undefined;
  private current: Keeper | undefined;

  constructor(
    folder: string,
    private readonly settings: Settings,
  ) {
    super(openHost(folder, settings), settings.credentials);
    this.plain = new LocalExecutor(this.host, settings.credentials);
  }

  get layout(): Layout {
    return this.host.store.layout;
  }

  /** It is looked for at each call, since a folder may be checked out or detached while this process runs. */
  keeper(): Keeper | undefined {
    if (this.opened ? this.opened.isCurrent : !existsSync(this.layout.folderState)) return this.current;
    void this.opened?.close();
    this.opened = WorkingFolder.open(this.layout, this.settings.timeoutMs);
    this.current = this.opened?.isOwn ? new Keeper(this.opened, this.host, this.settings) : undefined;
    this.host.workingFolder = this.current?.folder.id;
    return this.current;
  }

  protected override accompany(call: Call): Promise<Run> | undefined {
    return this.keeper()?.accompany(call);
  }

  override async close(): Promise<void> {
    await this.opened?.close();
    await super.close();
  }
}
