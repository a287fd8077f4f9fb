import { Readable } from 'node:stream';
import { type ApplyOptions, applyTo } from './client/apply.js';
import { connectLocal, connectRemote, credentialsOf, parseTimeout, type Settings } from './client/connect.js';
import { cloneBundle as cloneInto, initBundle as initIn } from './client/creating.js';
import { envelopeOf, type Executor } from './client/executor.js';
import { exportFolder, type ExportOptions } from './client/export-folder.js';
import { importFolder, type ImportOptions } from './client/import-folder.js';
import { type RevisionChanges, watchChanges } from './client/watch.js';
import { decodeDocument } from './document/text.js';
import { withContent } from './operations/json-forms.js';
import type { InputOf, OperationName, ReceiptOf } from './operations/table.js';
import { type Envelope, startTrace } from './output/envelope.js';
import { toSheafError, usage } from './output/errors.js';
import { collect } from './store/digest.js';

export type { Source, SourceFile } from './operations/byte-params.js';
export { type ErrorCode, EXIT_STATUS, SheafError, type Warning } from './output/errors.js';
export type {
  ApplyOptions,
  Envelope,
  ExportOptions,
  ImportOptions,
  InputOf,
  OperationName,
  ReceiptOf,
  RevisionChanges,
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

/** Content whose digest is checked as it is read. Use one of the two, once. */
export interface Bytes {
  bytes(): Promise<Uint8Array>;
  stream(): AsyncIterable<Uint8Array>;
}

/** What `call` resolves to: the receipt, with the content where the operation reads bytes. */
export type ResultOf<Name extends OperationName> = ReceiptOf<Name> &
  (Name extends 'pull' ? Bytes : Name extends 'doc.read' ? Partial<Bytes> : unknown);

type Arguments<Name extends OperationName> =
  object extends InputOf<Name> ? [input?: InputOf<Name>] : [input: InputOf<Name>];

function settingsOf({ actor, token, timeout, gitEnvironment }: CallerOptions): Settings {
  const git = { environment: () => gitEnvironment ?? process.env, interactive: () => false, workingFolder: '.' };
  return { credentials: credentialsOf(actor, token), timeoutMs: parseTimeout(timeout), git };
}

async function* copies(chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) yield Buffer.from(chunk);
}

/** An open bundle. Calls may overlap, and each fails with a `SheafError`. */
class Bundle {
  readonly #executor: Executor;
  readonly #timeoutMs: number;
  readonly #running = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();

  constructor(executor: Executor, timeoutMs: number) {
    this.#executor = executor;
    this.#timeoutMs = timeoutMs;
  }

  /** Runs an operation, named and given its input as in `batch`, and resolves to its receipt. */
  call<Name extends OperationName>(name: Name, ...[input]: Arguments<Name>): Promise<ResultOf<Name>> {
    return this.#track(async () => {
      const { result, content } = await this.#executor.call(name, input ?? {});
      // The two methods are not enumerable, so the receipt prints and compares as it does elsewhere.
      const readers = content && {
        bytes: { value: () => collect(content) },
        stream: { value: () => Readable.from(copies(content), { objectMode: false }) },
      };
      return (readers ? Object.defineProperties(result, readers) : result) as ResultOf<Name>;
    });
  }

  /** Like `call`, but resolves to the envelope that `batch` would print, on failure too. */
  async envelope<Name extends OperationName>(name: Name, ...[input]: Arguments<Name>): Promise<Envelope> {
    const trace = startTrace();
    const ending = await this.#track(async () =>
      withContent(await this.#executor.call(name, input ?? {}, trace)),
    ).catch(toSheafError);
    return envelopeOf(this.#executor, name, trace, ending);
  }

  /** Stores what `transform` makes of a document, and runs it again for as long as the head moves in between. */
  apply(id: string, transform: (document: string) => Promise<string> | string, options: ApplyOptions = {}) {
    return this.#track(async () => {
      return (await applyTo(this.#executor, id, (bytes) => transform(decodeDocument(bytes)), options, this.#timeoutMs))
        .result;
    });
  }

  importFolder(folder: string, options: ImportOptions = {}) {
    return this.#track(async () => (await importFolder(this.#executor, folder, options)).result);
  }

  exportFolder(folder: string, options: ExportOptions = {}) {
    return this.#track(async () => (await exportFolder(this.#executor, folder, options)).result);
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
    return watchChanges({ call }, since, prefix, AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]));
  }

  /** Waits for the calls that are under way, and lets go of the database or the connections. */
  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    await Promise.allSettled(this.#running);
    await this.#executor.close();
  }

  async #track<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#closing.signal.aborted) throw usage('the bundle is closed');
    const running = work();
    this.#running.add(running);
    try {
      return await running;
    } catch (error) {
      throw toSheafError(error);
    } finally {
      this.#running.delete(running);
    }
  }
}

export type { Bundle };

/** Opens a bundle in a folder or on a server, and checks that the caller is let in. */
export async function openBundle(where: string | BundleOptions): Promise<Bundle> {
  const options = typeof where === 'string' ? { dir: where } : where;
  const { dir, remote } = options;
  const settings = settingsOf(options);
  let executor;
  if (dir !== undefined && remote === undefined) executor = await connectLocal(dir, settings);
  else if (remote !== undefined && dir === undefined) executor = await connectRemote(remote, settings);
  else throw usage('give either dir or remote');
  const bundle = new Bundle(executor, settings.timeoutMs);
  await bundle.call('whoami').catch(async (error: unknown) => {
    await bundle.close();
    throw error;
  });
  return bundle;
}

/** Makes a bundle in a folder unless it has one, and opens it. With `database`, its state lives in PostgreSQL. */
export async function initBundle(
  dir: string,
  options: CallerOptions & { database?: string; schema?: string } = {},
): Promise<Bundle> {
  await initIn(dir, options, parseTimeout(options.timeout)).catch((error: unknown) =>
    Promise.reject(toSheafError(error)),
  );
  return openBundle({ ...options, dir });
}

/** Makes a bundle from a Git branch, and opens it. */
export async function cloneBundle(
  url: string,
  dir: string,
  options: CallerOptions & { branch?: string } = {},
): Promise<Bundle> {
  await cloneInto(dir, { url, branch: options.branch }, settingsOf(options), startTrace()).catch((error: unknown) =>
    Promise.reject(toSheafError(error)),
  );
  return openBundle({ ...options, dir });
}
