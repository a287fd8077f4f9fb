import { toSheafError, usage } from './base/errors.js';
import { type ApplyOptions, applyTo } from './client/apply.js';
import { type Bytes, withBytes } from './client/bytes.js';
import { connectRemote, parseTimeout, type Settings } from './client/connect.js';
import { cloneBundle as cloneInto, initBundle as initIn } from './client/creating.js';
import type { Executor } from './client/executor.js';
import { type RevisionChanges, watchChanges } from './client/watch.js';
import { isFields } from './document/header/fields.js';
import { decodeDocument } from './document/text.js';
import { checkout, type CheckoutOptions, detach } from './folder/checkout.js';
import { FolderExecutor } from './folder/executor.js';
import { exportFolder, type ExportOptions } from './folder/export.js';
import { importFolder, type ImportOptions } from './folder/import.js';
import type { FolderCall } from './folder/record/local-state.js';
import { saveFolder, type SaveOptions } from './folder/save.js';
import { credentialsOf } from './operations/core/caller.js';
import { fromJson, withContent } from './operations/core/json-forms.js';
import type { InputOf, OperationName, ReceiptOf } from './operations/table.js';
import { type Envelope, envelopeOf, startTrace } from './protocol/envelope.js';

export type { Source, SourceFile } from './operations/core/byte-params.js';
export { type ErrorCode, EXIT_STATUS, SheafError, type Warning } from './base/errors.js';
export type {
  ApplyOptions,
  Bytes,
  CheckoutOptions,
  Envelope,
  ExportOptions,
  ImportOptions,
  InputOf,
  OperationName,
  ReceiptOf,
  RevisionChanges,
  SaveOptions,
};

export interface CallerOptions {
  /** Who the caller is, as `--actor` says it. */
  actor?: string;
  token?: string;
  /** Seconds to wait for a lock, or for a silent Git or server (default 30). */
  timeout?: number;
  /** The environment in which `sync` runs Git; by default this process's own. */
  gitEnvironment?: Readonly<Record<string, string | undefined>>;
}

/** One of `dir`, the folder that holds `.sheaf/`, and `remote`, the URL of a server. */
export type BundleOptions = CallerOptions & { dir?: string; remote?: string };

/** What `call` resolves to: the receipt, with the content where the operation reads bytes. */
export type ResultOf<Name extends OperationName> = ReceiptOf<Name> &
  (Name extends 'pull' ? Bytes : Name extends 'doc.read' ? Partial<Bytes> : unknown);

type Arguments<Name extends OperationName> =
  object extends InputOf<Name> ? [input?: InputOf<Name>] : [input: InputOf<Name>];

function settingsOf({ actor, token, timeout, gitEnvironment }: CallerOptions): Settings {
  const git = { environment: () => gitEnvironment ?? process.env, interactive: () => false, workingFolder: '.' };
  return {
    credentials: credentialsOf(actor, token),
    timeoutMs: parseTimeout(timeout),
    git,
    stateHome: process.env.XDG_STATE_HOME,
  };
}

/** Takes a request of `batch` too. Bytes are copied, so that the caller may use its buffer again at once. */
function ownInput(given: unknown = {}): unknown {
  if (!isFields(given)) return given;
  const { content }: Record<string, unknown> = given;
  return fromJson(content instanceof Uint8Array ? { ...given, content: Buffer.from(content) } : given);
}

/** As the receipt is in JSON, where a field with no value is left out. */
function asReceipt<Receipt extends object>(result: Receipt): Receipt {
  return Object.fromEntries(Object.entries(result).filter(([, value]) => value !== undefined)) as Receipt;
}

async function withSheafErrors<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw toSheafError(error);
  }
}

/** An open bundle. Calls may overlap, and each fails with a `SheafError`. */
class Bundle {
  readonly #executor: Executor;
  readonly #settings: Settings;
  readonly #running = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;

  constructor(executor: Executor, settings: Settings) {
    this.#executor = executor;
    this.#settings = settings;
  }

  /** Runs an operation, named and given its input as in `batch`, and resolves to its receipt. */
  call<Name extends OperationName>(name: Name, ...[input]: Arguments<Name>): Promise<ResultOf<Name>> {
    return this.#track(async () => {
      const { result, content } = await this.#executor.run(name, ownInput(input), startTrace());
      return (content ? withBytes(asReceipt(result), content) : asReceipt(result)) as ResultOf<Name>;
    });
  }

  /** Like `call`, but resolves to the envelope that `batch` would print, on failure too. */
  async envelope<Name extends OperationName>(name: Name, ...[input]: Arguments<Name>): Promise<Envelope> {
    const trace = startTrace();
    const ending = await this.#track(async () =>
      withContent(await this.#executor.run(name, ownInput(input), trace)),
    ).catch(toSheafError);
    return envelopeOf(this.#executor.origin, name, trace, ending);
  }

  /** Stores what `transform` makes of a document, and runs it again for as long as the head moves in between. */
  apply(id: string, transform: (document: string) => Promise<string> | string, options: ApplyOptions = {}) {
    return this.#track(async () => {
      const onBytes = (bytes: Buffer) => transform(decodeDocument(bytes));
      return asReceipt((await applyTo(this.#executor, id, onBytes, options, this.#settings.timeoutMs)).result);
    });
  }

  importFolder(folder: string, options: ImportOptions = {}) {
    return this.#onFolder((call) => importFolder(call, folder, options));
  }

  exportFolder(folder: string, options: ExportOptions = {}) {
    return this.#onFolder((call) => exportFolder(call, folder, options));
  }

  /** Makes a folder, by default the bundle's own, its working folder. */
  checkout(folder?: string, options: CheckoutOptions = {}) {
    return this.#onFolder((call) => checkout(call, folder, options));
  }

  /** Ends the working folder, and leaves its files. */
  detach() {
    return this.#onFolder(detach);
  }

  /** Saves the working folder, or an exported one. */
  save(folder?: string, options: SaveOptions = {}) {
    return this.#onFolder((call) => saveFolder(call, folder, options));
  }

  /** Each revision after `since` as it comes, until the loop is left, the signal aborts or the bundle is closed. */
  watch({
    since,
    prefix,
    signal,
  }: {
    since: number;
    prefix?: string;
    signal?: AbortSignal;
  }): AsyncIterable<RevisionChanges> {
    const call: Executor['call'] = (name, input) => this.#track(() => this.#executor.call(name, input));
    return watchChanges(
      { call },
      { since, prefix },
      AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]),
    );
  }

  /** Waits for the calls that are under way, and lets go of the database or the connections. */
  close(): Promise<void> {
    this.#closing.abort();
    this.#closed ??= Promise.allSettled(this.#running).then(() => this.#executor.close());
    return this.#closed;
  }

  #onFolder<Receipt extends object>(work: (call: FolderCall) => Promise<{ result: Receipt }>): Promise<Receipt> {
    return this.#track(async () =>
      asReceipt((await work({ executor: this.#executor, settings: this.#settings })).result),
    );
  }

  async #track<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#closing.signal.aborted) throw usage('the bundle is closed');
    const running = withSheafErrors(work);
    this.#running.add(running);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }
}

export type { Bundle };

function connect({ dir, remote }: BundleOptions, settings: Settings): Executor {
  if (typeof dir === 'string' && remote === undefined) return new FolderExecutor(dir, settings);
  if (typeof remote === 'string' && dir === undefined) return connectRemote(remote, settings);
  throw usage('give either dir, the path of a folder, or remote, the URL of a server');
}

/** Opens a bundle in a folder or on a server, and checks that the caller is let in. */
export function openBundle(where: string | BundleOptions): Promise<Bundle> {
  return withSheafErrors(async () => {
    const options = typeof where === 'string' ? { dir: where } : { ...where };
    const settings = settingsOf(options);
    const bundle = new Bundle(connect(options, settings), settings);
    await bundle.call('whoami').catch(async (error: unknown) => {
      await bundle.close();
      throw error;
    });
    return bundle;
  });
}

/** Makes a bundle in a folder unless it has one, and opens it. With `database`, its state lives in PostgreSQL. */
export async function initBundle(
  dir: string,
  options: CallerOptions & { database?: string; schema?: string } = {},
): Promise<Bundle> {
  await withSheafErrors(() => initIn(dir, options, parseTimeout(options.timeout)));
  return openBundle({ ...options, dir });
}

/** Makes a bundle from a Git branch, and opens it. */
export async function cloneBundle(
  url: string,
  dir: string,
  options: CallerOptions & { branch?: string } = {},
): Promise<Bundle> {
  await withSheafErrors(() => cloneInto(dir, { url, branch: options.branch }, settingsOf(options), startTrace()));
  return openBundle({ ...options, dir });
}
