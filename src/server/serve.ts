import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { messageOf, SheafError } from '../base/errors.js';
import { Turnstile } from '../base/waiting.js';
import type { Host } from '../operations/core/host.js';
import { Allowance } from './allowance.js';
import { createListener } from './app.js';
import {
  HEADERS_TIMEOUT_MS,
  idleTimeoutMs,
  KEEP_ALIVE_MS,
  MAX_CONNECTIONS,
  MAX_HEADER_BYTES,
  MAX_PIPELINED_REQUESTS,
  READS_AT_ONCE,
  UNWANTED_BODY_MS,
} from './limits.js';
import { logLine } from './log.js';
import { Threads } from './threads.js';

export interface RunningServer {
  url: string;
  /** Takes no new request, and resolves once the open ones have been answered. */
  stop(): Promise<void>;
}

async function listen(server: Server, hostname: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, hostname), 'listening');
  } catch (error) {
    throw new SheafError('RUNTIME', `cannot listen on ${hostname} port ${port}: ${messageOf(error)}`, {
      details: { reason: 'listen' },
      help: ['serve', '--port', '0'],
    });
  }
  return `http://${hostname.includes(':') ? `[${hostname}]` : hostname}:${(server.address() as AddressInfo).port}`;
}

/** Any other answer may have gone to a caller with no token, who must not be able to keep a connection. */
function isRefusalOfMember({ statusCode }: ServerResponse): boolean {
  return (statusCode > 401 && statusCode < 500) || statusCode === 400;
}

function closeSoon(request: IncomingMessage): void {
  const close = () => {
    if (!request.complete) request.socket.destroy();
  };
  setTimeout(close, UNWANTED_BODY_MS).unref();
}

export async function startServer(
  { store, timeoutMs }: Host,
  hostname: string,
  port: number,
  log: (line: string) => void,
): Promise<RunningServer> {
  const threads = new Threads({ root: store.layout.root, timeoutMs });
  // Without the host's Git, no request can run a command.
  const host = { store, timeoutMs };
  const listener = createListener({ host, threads, allowance: new Allowance(), reads: new Turnstile(READS_AT_ONCE) });
  /** Each connection, with the response that is under way on it. */
  const connections = new Map<Socket, ServerResponse | undefined>();
  const working = new Set<Promise<void>>();
  let stopping = false;

  const handle = (request: IncomingMessage, response: ServerResponse) => {
    const { socket } = request;
    const startedAt = Date.now();
    connections.set(socket, response);
    response.on('close', () => {
      log(logLine(request, response, startedAt));
      if (!request.complete && !isRefusalOfMember(response)) closeSoon(request);
      if (connections.get(socket) !== response) return;
      connections.set(socket, undefined);
      if (stopping) socket.destroySoon();
    });
    const work: Promise<void> = listener(request, response).then(() => void working.delete(work));
    working.add(work);
  };

  const server = createServer({
    maxHeaderSize: MAX_HEADER_BYTES,
    headersTimeout: HEADERS_TIMEOUT_MS,
    keepAliveTimeout: KEEP_ALIVE_MS,
    // A transfer that is moving may take any time.
    requestTimeout: 0,
    connectionsCheckingInterval: 1000,
  });
  server.maxConnections = MAX_CONNECTIONS;
  const waitingOn = new WeakMap<Socket, number>();
  /** A pipelined request waits for those before it. Node tells nobody if its connection closes meanwhile. */
  const handleInTurn = (request: IncomingMessage, response: ServerResponse) => {
    if (response.socket) return handle(request, response);
    const { socket } = request;
    const count = (change: number) => waitingOn.set(socket, (waitingOn.get(socket) ?? 0) + change);
    count(1);
    if ((waitingOn.get(socket) ?? 0) > MAX_PIPELINED_REQUESTS) socket.destroy();
    response.once('socket', () => {
      count(-1);
      if (!socket.destroyed) handle(request, response);
    });
  };
  server.on('request', handleInTurn);
  // The go-ahead is given only when the body is wanted, so a refused upload is never sent.
  server.on('checkContinue', handleInTurn);
  server.on('connection', (socket) => {
    connections.set(socket, undefined);
    socket.on('close', () => connections.delete(socket));
  });
  server.setTimeout(idleTimeoutMs(timeoutMs), (socket) => {
    const response = connections.get(socket);
    const silenceIsOurs = response?.req.complete && socket.writableLength === 0;
    if (!silenceIsOurs) socket.destroy();
  });

  return {
    url: await listen(server, hostname, port),
    async stop() {
      stopping = true;
      const closed = once(server.close(), 'close');
      for (const [socket, response] of connections) {
        if (response) response.shouldKeepAlive = false;
        else socket.destroy();
      }
      await closed;
      await Promise.all(working);
      await threads.close();
    },
  };
}
