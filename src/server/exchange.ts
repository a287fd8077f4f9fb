import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { credentialsOf } from '../client/connect.js';
import { envelopeOf } from '../client/executor.js';
import { gathered, send } from '../client/http.js';
import { localOrigin } from '../client/local.js';
import { authenticate, type Caller, type Credentials } from '../operations/access.js';
import { Call, type Host } from '../operations/dispatch.js';
import { parseRequest } from '../operations/request.js';
import { type OperationName, OPERATIONS, type ReceiptOf } from '../operations/table.js';
import { type Envelope, type Outcome, startTrace, type Trace } from '../output/envelope.js';
import { type ErrorCode, SheafError, toSheafError, usage } from '../output/errors.js';
import { jsonLine } from '../output/json.js';
import type { Chunks } from '../store/backend.js';

const HTTP_STATUS: Record<ErrorCode, number> = {
  USAGE: 400,
  AUTH_REQUIRED: 401,
  AUDIENCE_MISMATCH: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  LAST_ADMIN: 409,
  GIT_BUSY: 409,
  STALE_HEAD: 412,
  ALREADY_EXISTS: 412,
  UNSUPPORTED_MEDIA_TYPE: 415,
  INTEGRITY_MISMATCH: 422,
  RUNTIME: 500,
  GIT_MISSING: 500,
  NO_UPSTREAM: 500,
  NOT_IMPLEMENTED: 501,
  TRANSIENT: 503,
};

function statusOf({ code, details }: SheafError): number {
  if (details.limit === 'json_bytes' || details.limit === 'document_bytes') return 413;
  if (details.reason === 'precondition_required') return 428;
  if (details.reason === 'method_not_allowed') return 405;
  // Damage in the store is the server's fault; a wrong digest of an upload is the caller's.
  return code === 'INTEGRITY_MISMATCH' && (details.key ?? details.reason ?? details.problems) ? 500 : HTTP_STATUS[code];
}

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

  /** The request's body. Leaving it early does not close the connection, which must still carry the refusal. */
  async *body(): AsyncGenerator<Uint8Array> {
    if (this.header('expect') !== undefined) this.outgoing.writeContinue();
    try {
      yield* this.incoming.iterator({ destroyOnReturn: false });
    } catch (error) {
      throw new SheafError('TRANSIENT', 'the request ended before its last byte', {
        details: { reason: 'cut_short' },
        cause: error,
      });
    }
  }

  /** Called before a body is read or a lock is asked for. The operation checks again, in its own transaction. */
  identify(): Promise<Caller> {
    return this.host.store.read((snapshot) => authenticate(snapshot, this.credentials()));
  }

  async call<Name extends OperationName>(
    name: Name,
    input: unknown,
    checkFirst = false,
  ): Promise<Outcome<ReceiptOf<Name>>> {
    const call = new Call(this.host, this.credentials(), parseRequest(OPERATIONS, name, input), this.trace);
    await call.prepare(checkFirst);
    return call.run() as Promise<Outcome<ReceiptOf<Name>>>;
  }

  envelope(ending: Outcome | SheafError): Envelope {
    const stranger = ending instanceof SheafError && HTTP_STATUS[ending.code] === 401;
    const origin = { ...(!stranger && localOrigin(this.host.store)), executor: 'remote' as const };
    return envelopeOf({ origin }, this.command, this.trace, ending);
  }

  sendJson(status: number, value: unknown, headers: OutgoingHttpHeaders = {}): void {
    const body = jsonLine(value);
    if (!this.outgoing.headersSent)
      this.start(status, { ...headers, 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) });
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
    let failure = toSheafError(error);
    if (failure.revision === undefined && failure.cause === undefined)
      failure = await this.identify().then(() => failure, toSheafError);
    const status = statusOf(failure);
    this.sendJson(status, this.envelope(failure), status === 401 ? { 'www-authenticate': 'Bearer' } : {});
  }

  private credentials(): Credentials {
    const label = this.header('sheaf-actor');
    const token = /^Bearer +(.*)$/i.exec(this.header('authorization') ?? '')?.[1];
    return { ...credentialsOf(label && decodePart(label), token), needsToken: true };
  }
}
