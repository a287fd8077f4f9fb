import http, { type Agent, type ClientRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';
import type { Chunks } from '../base/bytes.js';
import { cancelled, codeOf, messageOf, SheafError, SystemFailure, timedOut, usage } from '../base/errors.js';
import { gathered, send } from '../wire/sending.js';

/** An idle connection is dropped before the server would drop it. */
const KEEP_ALIVE_MS = 4000;
const SHORTEST_TIMEOUT_MS = 100;
/** Each piece of an upload that leaves shows that the transfer is moving. */
const LARGEST_WRITE = 256 * 1024;

export type Body = Buffer | AsyncIterable<Uint8Array>;

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  /** Reading it to its end frees the connection for the next request. It fails with a `SheafError`. */
  body: AsyncIterable<Uint8Array>;
  /** Gives up on the rest of the body. */
  discard(): void;
}

/** A request that got no answer from Sheaf. Where `delivered`, the server may have had all of it. */
export class NoAnswer extends Error {
  constructor(
    readonly failure: SheafError,
    readonly delivered: boolean,
  ) {
    super(failure.message);
  }
}

/** Requests to one server. It follows no redirect, so a token reaches no other origin. */
export class HttpClient {
  private agent: Agent | undefined;

  constructor(
    private readonly url: URL,
    private readonly timeoutMs: number,
  ) {}

  /** Resolves with the head of the reply. Fails with `NoAnswer`, or with the error of the body's own source. */
  async post(path: string, headers: Record<string, string>, body: Body, signal?: AbortSignal): Promise<Reply> {
    if (signal?.aborted) throw cancelled();
    this.agent ??= this.createAgent();
    const outgoing = (this.url.protocol === 'https:' ? https : http).request(this.url, {
      method: 'POST',
      path: this.url.pathname.replace(/\/+$/, '') + path,
      headers: Buffer.isBuffer(body) ? { ...headers, 'content-length': body.length } : headers,
      agent: this.agent,
      signal,
    });
    return new Transfer(outgoing, this.url, Math.max(this.timeoutMs, SHORTEST_TIMEOUT_MS)).run(body);
  }

  /** `HTTPS_PROXY` and `NO_PROXY` count as they do for curl. Plain HTTP is for loopback, and would show a proxy the token. */
  private createAgent(): Agent {
    const options = { keepAlive: true, timeout: KEEP_ALIVE_MS };
    if (this.url.protocol !== 'https:') return new http.Agent(options);
    const proxy = proxyFor(this.url);
    return proxy ? new HttpsProxyAgent(proxy, options) : new https.Agent(options);
  }

  close(): void {
    this.agent?.destroy();
  }
}

function proxyFor(url: URL): URL | undefined {
  const named = getProxyForUrl(url.href);
  if (named === '') return undefined;
  if (URL.canParse(named) && /^https?:/.test(named)) return new URL(named);
  // It may hold a password, so it is not repeated.
  throw usage('HTTPS_PROXY must be an http:// or https:// URL; NO_PROXY names the hosts to reach directly');
}

/** One request and its reply. Only waits for the server are timed: a slow source or a slow reader is not its silence. */
class Transfer {
  private connected = false;
  private hasWholeBody = false;
  private response: IncomingMessage | undefined;
  private readonly answered: Promise<IncomingMessage>;

  constructor(
    private readonly request: ClientRequest,
    private readonly url: URL,
    private readonly timeoutMs: number,
  ) {
    request.once('socket', (socket) => {
      if (request.reusedSocket) this.connected = true;
      else {
        socket.once(url.protocol === 'https:' ? 'secureConnect' : 'connect', () => {
          this.connected = true;
        });
      }
    });
    this.answered = new Promise((resolve, reject) => {
      request.on('response', (response) => {
        this.response = response;
        resolve(response);
      });
      request.on('error', (error) => reject(new NoAnswer(this.explain(error), this.connected && this.hasWholeBody)));
    });
  }

  async run(body: Body): Promise<Reply> {
    try {
      // A refusal may come before the upload has ended.
      const response = await Promise.race([this.answered, this.upload(body).then(() => this.timed(this.answered))]);
      const discard = () => void this.request.destroy();
      return { status: response.statusCode ?? 0, headers: response.headers, body: this.download(response), discard };
    } catch (error) {
      this.request.destroy();
      throw error;
    }
  }

  private async upload(body: Body): Promise<void> {
    this.hasWholeBody = Buffer.isBuffer(body);
    for await (const chunk of Buffer.isBuffer(body) ? [body] : gathered(this.notingEnd(body))) {
      for (let at = 0; at < chunk.length; at += LARGEST_WRITE) {
        if (this.response || !(await this.timed(send(this.request, chunk.subarray(at, at + LARGEST_WRITE))))) return;
      }
    }
    this.request.end();
  }

  private async *notingEnd(chunks: Chunks): AsyncGenerator<Uint8Array> {
    yield* chunks;
    this.hasWholeBody = true;
  }

  private async *download(response: IncomingMessage): AsyncGenerator<Uint8Array> {
    const chunks: AsyncIterator<Uint8Array> = response[Symbol.asyncIterator]();
    try {
      for (let next = await this.timed(chunks.next()); !next.done; next = await this.timed(chunks.next()))
        yield next.value;
    } catch (error) {
      throw this.explain(error);
    } finally {
      if (!response.complete || !this.request.writableEnded) this.request.destroy();
    }
  }

  /** Past the timeout the connection is destroyed, which ends the wait. */
  private async timed<Result>(waiting: Promise<Result>): Promise<Result> {
    let ended = false;
    const giveUp = () => {
      if (!ended) (this.response ?? this.request).destroy(timedOut(`${this.url.origin} to answer`));
    };
    // Where this process was itself held up, what has arrived meanwhile is read first.
    const timer = setTimeout(() => setImmediate(giveUp), this.timeoutMs);
    try {
      return await waiting;
    } finally {
      ended = true;
      clearTimeout(timer);
    }
  }

  private explain(error: unknown): SheafError {
    if (error instanceof SheafError) return error;
    const code = codeOf(error) ?? '';
    if (code === 'ABORT_ERR') return cancelled();
    const report = (name: 'RUNTIME' | 'TRANSIENT', what: string, reason: string) =>
      new SystemFailure(name, `${what}: ${messageOf(error).trim() || code}`, {
        details: { reason },
        cause: error,
      });
    if (this.connected) return report('TRANSIENT', `the connection to ${this.url.origin} broke`, 'connection_lost');
    if (/CERT|SSL|TLS|UNABLE_TO|EPROTO/.test(code))
      return report('RUNTIME', `there is no trusted connection to ${this.url.origin}`, 'tls');
    return report('TRANSIENT', `${this.url.origin} cannot be reached`, 'unreachable');
  }
}
