import type { IncomingMessage, ServerResponse } from 'node:http';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { Chunks } from '../base/bytes.js';
import { cancelled, outcomeUnknown, SheafError, SystemFailure, toSheafError, usage } from '../base/errors.js';
import type { Turnstile } from '../base/waiting.js';
import {
  authenticate,
  type Caller,
  type Credentials,
  credentialsOf,
  TOKEN_ANYWHERE,
} from '../operations/core/caller.js';
import type { Host } from '../operations/core/host.js';
import { findOperation } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { startTrace, type Trace } from '../protocol/envelope.js';
import { cutShort, DIGEST_HEADER } from '../wire/frames.js';
import { gathered, send } from '../wire/sending.js';
import type { Allowance } from './allowance.js';
import { type Answer, failureAnswer } from './answers.js';
import { answerJob, type Job, refusalFor } from './job.js';
import { MEMORY_OF_STREAM } from './limits.js';
import { type Subject, subjectOf } from './log.js';
import { chunksOfParcel, discardParcel, type Parcel } from './parcel.js';
import type { Threads, Ticket } from './threads.js';

/** What all the requests of a server share. */
export interface Services {
  host: Host;
  threads: Threads;
  allowance: Allowance;
  /** For the reads that are answered on the thread that speaks HTTP. */
  reads: Turnstile;
}

const ALWAYS = { 'cache-control': 'private, no-cache', 'x-content-type-options': 'nosniff' };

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
  /** The operation that the request is for, once that is known. */
  name = 'serve';
  private readonly token: string | undefined;
  private readonly about: Subject;
  private reserved = 0;
  private isClosed = false;
  private ticket: Ticket | undefined;

  constructor(
    readonly services: Services,
    readonly incoming: IncomingMessage,
    private readonly outgoing: ServerResponse,
  ) {
    const given = this.header('sheaf-trace');
    if (given !== undefined && /^tr_\w{12,40}$/.test(given)) this.trace.id = given;
    this.token = /^Bearer +(.*)$/i.exec(this.header('authorization') ?? '')?.[1]?.trim();
    this.about = subjectOf(outgoing);
    this.about.token = TOKEN_ANYWHERE.exec(this.token ?? '')?.[2];
    outgoing.on('close', () => {
      this.isClosed = true;
      services.allowance.add(this.token ?? '', -this.reserved);
      this.ticket?.cancel();
    });
  }

  header(name: string): string | undefined {
    const value = this.incoming.headers[name];
    return typeof value === 'string' ? value : undefined;
  }

  /** The size that the request states for its body. Infinity where it does not say. */
  get statedSize(): number {
    return Number(this.header('content-length') ?? (this.header('transfer-encoding') ? Infinity : 0));
  }

  /** Counts memory as this request's until its response has ended. Throws where the server has none left. */
  reserve(bytes: number, { mayRefuse } = { mayRefuse: true }): void {
    if (this.isClosed) return;
    if (mayRefuse) this.services.allowance.check(this.token ?? '', bytes);
    this.services.allowance.add(this.token ?? '', bytes);
    this.reserved += bytes;
  }

  /** Called before a body is waited for. The operation checks again, in its own transaction. */
  async identify(): Promise<Caller> {
    const caller = await this.services.host.store.read((snapshot) => authenticate(snapshot, this.credentials));
    this.about.member = caller.member ?? undefined;
    return caller;
  }

  /** The request's body. A small one has mostly arrived by the time that it is wanted, and needs no stream. */
  body(): Uint8Array | Chunks {
    if ((this.header('content-encoding') ?? 'identity') !== 'identity')
      throw new SheafError('UNSUPPORTED_MEDIA_TYPE', 'send the body as it is, with no Content-Encoding');
    this.reserve(Math.min(this.statedSize, MEMORY_OF_STREAM));
    const { incoming } = this;
    if (!incoming.complete || incoming.destroyed) return this.arrivingBody();
    const bytes: unknown = incoming.read();
    return bytes instanceof Uint8Array ? bytes : new Uint8Array();
  }

  job<Bytes extends Parcel | Chunks>(parts: Omit<Job<Bytes>, 'name' | 'credentials' | 'trace' | 'digest'>): Job<Bytes> {
    return {
      name: this.name,
      credentials: this.credentials,
      trace: this.trace,
      digest: this.header(DIGEST_HEADER),
      ...parts,
    };
  }

  /** Only for a job that parses next to nothing, and whose large bytes pass through as a stream. */
  async runHere(job: Job<Parcel | Chunks>): Promise<Answer> {
    const { host, reads } = this.services;
    if (job.body) return answerJob(host, job);
    return reads.pass(async () => this.withMemoryFor(await answerJob(host, job), true));
  }

  /** A job whose caller has gone before it starts is dropped. */
  async runOnThread(job: Job): Promise<Answer> {
    const isRead = findOperation(OPERATIONS, job.name).kind === 'read';
    try {
      if (this.isClosed) throw cancelled();
      this.ticket = this.services.threads.send(job);
      return this.withMemoryFor(await this.ticket.answer, isRead);
    } catch (error) {
      const threadDied = error instanceof SystemFailure && error.details.reason !== 'busy';
      throw threadDied && !isRead ? outcomeUnknown(error, undefined) : error;
    } finally {
      this.ticket = undefined;
      discardParcel(job.body);
    }
  }

  async refusal(error: unknown): Promise<Answer> {
    const { store } = this.services.host;
    const label = { name: this.name, trace: this.trace, digest: this.header(DIGEST_HEADER) };
    return failureAnswer(store, label, await refusalFor(store, this.token, error));
  }

  /** Sends a space, which starts the response if nothing has. Its status is then 200, whatever the outcome. */
  heartbeat(): void {
    if (!this.outgoing.headersSent)
      this.outgoing.writeHead(200, { ...ALWAYS, 'content-type': 'application/json', 'x-accel-buffering': 'no' });
    this.outgoing.write(' ');
  }

  /**
   * A stream is written to Node's response, and not handed to Hono: a web stream would need a new buffer for each
   * chunk, and cannot take over a response that a heartbeat has started.
   */
  async respond({ status, headers, body, about }: Answer): Promise<Response> {
    this.about.member ??= about?.member;
    this.about.key = about?.key;
    const { outgoing } = this;
    const allHeaders = Object.assign(headers, ALWAYS);
    try {
      if (status === 304 || this.incoming.method === 'HEAD') return new Response(null, { status, headers: allHeaders });
      if (body instanceof Uint8Array && !outgoing.headersSent)
        return new Response(body, { status, headers: allHeaders });
      if (!outgoing.headersSent) outgoing.writeHead(status, allHeaders);
      await this.stream(chunksOfParcel(body));
      return RESPONSE_ALREADY_SENT;
    } finally {
      discardParcel(body);
    }
  }

  /** A failure part-way closes the connection, so that the body cannot be taken for whole. */
  private async stream(chunks: Chunks): Promise<void> {
    try {
      for await (const chunk of gathered(chunks)) if (!(await send(this.outgoing, chunk))) return;
      this.outgoing.end();
    } catch (error) {
      this.outgoing.destroy(toSheafError(error));
    }
  }

  /** The answer of a write is never refused, since the write has landed. */
  private withMemoryFor(answer: Answer, mayRefuse: boolean): Answer {
    try {
      this.reserve(Math.min(answer.size, MEMORY_OF_STREAM), { mayRefuse });
      return answer;
    } catch (error) {
      discardParcel(answer.body);
      throw error;
    }
  }

  private get credentials(): Credentials {
    const label = this.header('sheaf-actor');
    const { actor, token } = credentialsOf(label && decodePart(label), this.token);
    return { actor, token, needsToken: true };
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
