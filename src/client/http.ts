import { Agent, type ClientRequest, type IncomingMessage, request as plainRequest } from 'node:http';
import { codeOf, SheafError, timedOut, toSheafError, usage } from '../output/errors.js';
import type { Chunks } from '../store/backend.js';

const WRITE_BYTES = 64 * 1024;

export function parseServerUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password || url.search) {
    throw usage(
      'the remote must be an http:// or https:// URL with no credentials in it; a token comes from SHEAF_TOKEN or login',
    );
  }
  if (url.protocol === 'http:' && !/^(?:localhost|127(?:\.\d+){3}|\[::1])$/.test(url.hostname)) {
    throw new SheafError(
      'FORBIDDEN',
      `a token is never sent over plain HTTP beyond loopback; reach ${url.host} over https://`,
      {
        details: { reason: 'plain_http' },
      },
    );
  }
  return url;
}

/** A failure of the connection. Where `delivered`, the server may have had the whole request. */
export class ConnectionFailure extends Error {
  constructor(
    readonly failure: SheafError,
    readonly delivered: boolean,
  ) {
    super(failure.message);
  }
}

export function networkError(error: unknown, origin: string): SheafError {
  if (error instanceof SheafError) return error;
  const message = `${origin} cannot be reached: ${(error as Error).message || codeOf(error)}`;
  const untrusted = /CERT|SSL|TLS|UNABLE_TO|EPROTO/.test(codeOf(error) ?? '');
  return new SheafError(untrusted ? 'RUNTIME' : 'TRANSIENT', message, {
    details: { reason: untrusted ? 'tls' : 'unreachable' },
    cause: error,
  });
}

/** Resolves once the chunk has left, so that its memory may be used again. False where the peer has gone. */
export function send(stream: NodeJS.WritableStream & { destroyed: boolean }, chunk: Uint8Array): Promise<boolean> {
  return new Promise((resolve) => {
    if (stream.destroyed) return resolve(false);
    const gone = () => resolve(false);
    stream.once('close', gone).write(chunk, (error) => {
      stream.off('close', gone);
      resolve(!error);
    });
  });
}

/** Joins small chunks, so that each is not a packet of its own. */
export async function* gathered(chunks: Chunks): AsyncGenerator<Uint8Array> {
  const buffer = Buffer.allocUnsafeSlow(WRITE_BYTES);
  let filled = 0;
  for await (const chunk of chunks) {
    if (filled > 0 && filled + chunk.length > WRITE_BYTES) {
      yield buffer.subarray(0, filled);
      filled = 0;
    }
    if (chunk.length >= WRITE_BYTES) yield chunk;
    else {
      buffer.set(chunk, filled);
      filled += chunk.length;
    }
  }
  if (filled > 0) yield buffer.subarray(0, filled);
}

/** Requests to one server. It follows no redirect, so a token reaches no other origin. */
export class HttpClient {
  private transport: Promise<{ agent: Agent; request: typeof plainRequest }> | undefined;

  constructor(
    private readonly url: URL,
    private readonly timeoutMs: number,
  ) {}

  /** Resolves with the response's head. An error of the body's own source is thrown as it is. */
  async post(
    path: string,
    headers: Record<string, string>,
    body: Buffer | AsyncIterable<Uint8Array>,
  ): Promise<IncomingMessage> {
    const { agent, request } = await (this.transport ??= this.connect());
    const outgoing = request(new URL(this.url.pathname.replace(/\/*$/, path), this.url), {
      method: 'POST',
      headers,
      agent,
    });
    let [connected, ended, waitingForSource, answered] = [false, false, false, false];
    let response: IncomingMessage | undefined;
    outgoing.on('socket', (socket) => {
      if (socket.connecting) socket.once('connect', () => (connected = true));
      else connected = true;
      // Set here, since a request's own timeout would not start until it has connected.
      socket.setTimeout(Math.max(this.timeoutMs, 100));
    });
    return new Promise((resolve, reject) => {
      const onSilence = () => {
        // A slow source, or a slow reader of the answer, is not the server's silence.
        if (waitingForSource || (response?.readableLength ?? 0) > 0)
          outgoing.socket?.setTimeout(this.timeoutMs).once('timeout', onSilence);
        else (response ?? outgoing).destroy(timedOut(`${this.url.origin} to answer`));
      };
      outgoing.once('socket', (socket) => {
        socket.once('timeout', onSilence);
        outgoing.once('close', () => socket.off('timeout', onSilence));
      });
      outgoing.on('error', (error) =>
        reject(new ConnectionFailure(networkError(error, this.url.origin), connected && ended)),
      );
      outgoing.on('response', (incoming) => {
        answered = true;
        // An answer that comes before the request's end is a refusal, and the rest is not sent.
        if (!ended) incoming.once('end', () => outgoing.destroy());
        resolve((response = incoming));
      });
      const upload = async (chunks: AsyncIterable<Uint8Array>, to: ClientRequest) => {
        waitingForSource = true;
        for await (const chunk of gathered(chunks)) {
          waitingForSource = false;
          if (answered || !(await send(to, chunk))) return;
          waitingForSource = true;
        }
        [waitingForSource, ended] = [false, true];
        to.end();
      };
      ended = Buffer.isBuffer(body);
      if (Buffer.isBuffer(body)) outgoing.end(body);
      else {
        upload(body, outgoing).catch((error: unknown) => {
          reject(toSheafError(error));
          outgoing.destroy();
        });
      }
    });
  }

  async close(): Promise<void> {
    (await this.transport)?.agent.destroy();
  }

  private async connect(): Promise<{ agent: Agent; request: typeof plainRequest }> {
    const secure = this.url.protocol === 'https:' ? await import('node:https') : undefined;
    // An idle connection is dropped before the server would drop it.
    return {
      agent: new (secure?.Agent ?? Agent)({ keepAlive: true, timeout: 4000 }),
      request: secure?.request ?? plainRequest,
    };
  }
}
