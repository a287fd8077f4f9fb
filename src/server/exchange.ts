import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { versionOf } from '../base/digest.js';
import { SheafError, toSheafError, usage } from '../base/errors.js';
import { credentialsOf } from '../client/connect.js';
import { envelopeOf } from '../client/executor.js';
import { localOrigin } from '../client/local.js';
import { authenticate, type Caller, type Credentials } from '../operations/core/caller.js';
import { Call, type Host } from '../operations/core/dispatch.js';
import { parseRequest } from '../operations/core/request.js';
import { type OperationName, OPERATIONS, type ReceiptOf } from '../operations/table.js';
import { type Envelope, type Outcome, startTrace, type Trace } from '../protocol/envelope.js';
import { jsonLine } from '../protocol/json.js';
import type { Chunks } from '../store/backend.js';
import { cutShort, DIGEST_HEADER } from '../wire/frames.js';
import { gathered, send } from '../wire/sending.js';
import { statusOf } from './status.js';

export function decodePart(text: string): string {
  try {
    return text.includes('%') ? decodeURIComponent(text) : text;
  } catch {
    throw usage('a path or a header has a percent-escape that is not UTF-8');
  }
}

/** One request and its response. */
export class Exchange {
  readonly trace: Trace = startTrace();
  /** What the envelope calls the command. */
  command = 'serve';
  private presented: Credentials | undefined;

  constructor(
    private readonly host: Host,
    readonly incoming: IncomingMessage,
    readonly outgoing: ServerResponse,
  ) {
    const given = this.header('sheaf-trace');
    if (given !== undefined && /^tr_\w{12,40}$/.test(given)) this.trace.id = given;
  }

  header(name: string): string | undefined {
    const value = this.incoming.headers[name];
    return typeof value === 'string' ? value : undefined;
  }

  /** The request's body. A small one has mostly arrived by the time that it is wanted, and needs no stream. */
  body(): Buffer | AsyncIterable<Uint8Array> {
    if ((this.header('content-encoding') ?? 'identity') !== 'identity')
      throw new SheafError('UNSUPPORTED_MEDIA_TYPE', 'send the body as it is, with no Content-Encoding');
    const { incoming } = this;
    if (!incoming.complete || incoming.destroyed) return this.arrivingBody();
    return (incoming.read() as Buffer | null) ?? Buffer.alloc(0);
  }

  /** Called before a body is read or a lock is asked for. The operation checks again, in its own transaction. */
  identify(): Promise<Caller> {
    return this.host.store.read((snapshot) => authenticate(snapshot, this.credentials));
  }

  /** With `checkFirst`, a caller who would be refused is told so before the input's bytes are taken in. */
  async call<Name extends OperationName>(
    name: Name,
    input: unknown,
    checkFirst = false,
  ): Promise<Outcome<ReceiptOf<Name>>> {
    const call = new Call(this.host, this.credentials, parseRequest(OPERATIONS, name, input), this.trace);
    await call.prepare(checkFirst);
    return call.run() as Promise<Outcome<ReceiptOf<Name>>>;
  }

  envelope(ending: Outcome | SheafError): Envelope {
    const stranger = ending instanceof SheafError && statusOf(ending) === 401;
    const origin = { ...(!stranger && localOrigin(this.host.store)), executor: 'remote' as const };
    return envelopeOf({ origin }, this.command, this.trace, ending);
  }

  sendJson(status: number, value: unknown, headers: OutgoingHttpHeaders = {}): void {
    const body = jsonLine(value);
    // A heartbeat may have started the response.
    if (!this.outgoing.headersSent) {
      headers['content-type'] = 'application/json';
      headers['content-length'] = Buffer.byteLength(body);
      if (this.header(DIGEST_HEADER) !== undefined) headers[DIGEST_HEADER] = versionOf(body);
      this.start(status, headers);
    }
    this.outgoing.end(body);
  }

  start(status: number, headers: OutgoingHttpHeaders): void {
    headers['cache-control'] = 'private, no-cache';
    headers['x-content-type-options'] = 'nosniff';
    this.outgoing.writeHead(status, headers);
  }

  /** A failure part-way closes the connection, so that the body cannot be taken for whole. */
  async sendChunks(chunks: Chunks): Promise<void> {
    try {
      for await (const chunk of gathered(chunks)) if (!(await send(this.outgoing, chunk))) return;
      this.outgoing.end();
    } catch (error) {
      this.outgoing.destroy(error as Error);
    }
  }

  /** A caller who is not let in learns nothing else, not even that the request was malformed. */
  async fail(error: unknown): Promise<void> {
    const found = toSheafError(error);
    const judged = found.revision !== undefined || found.cause !== undefined || statusOf(found) === 401;
    const failure = judged ? found : ((await this.refusalOfToken()) ?? found);
    const status = statusOf(failure);
    const headers: OutgoingHttpHeaders = {};
    if (status === 401) headers['www-authenticate'] = 'Bearer';
    if (status === 405) headers.allow = failure.details.allow as string;
    this.sendJson(status, this.envelope(failure), headers);
  }

  private refusalOfToken(): Promise<SheafError | undefined> {
    const credentials = { token: this.token?.trim(), needsToken: true };
    return this.host.store.read((snapshot) => authenticate(snapshot, credentials)).then(() => undefined, toSheafError);
  }

  private get token(): string | undefined {
    return /^Bearer +(.*)$/i.exec(this.header('authorization') ?? '')?.[1];
  }

  private get credentials(): Credentials {
    const label = this.header('sheaf-actor');
    return (this.presented ??= { ...credentialsOf(label && decodePart(label), this.token), needsToken: true });
  }

  /** Leaving it early does not close the connection, which must still carry the refusal. */
  private async *arrivingBody(): AsyncGenerator<Uint8Array> {
    if (this.header('expect') !== undefined) this.outgoing.writeContinue();
    try {
      yield* this.incoming.iterator({ destroyOnReturn: false });
    } catch (error) {
      throw cutShort(error);
    }
  }
}
