import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { Host } from '../operations/dispatch.js';
import { SheafError } from '../output/errors.js';
import { createApp } from './app.js';
import { HEADERS_TIMEOUT_MS, IDLE_TIMEOUT_MS, KEEP_ALIVE_MS, MAX_HEADER_BYTES } from './limits.js';

export interface RunningServer {
  url: string;
  /** Takes no new request, and resolves once the open ones have been answered. */
  stop(): Promise<void>;
}

/** The query is left out and anything like a token is masked, since people put tokens in both. */
function logLine({ method, url = '' }: IncomingMessage, response: ServerResponse, startedAt: number): string {
  const path = (url.split('?', 1)[0] ?? '')
    .replace(/[^!-~]/g, '?')
    .replace(/sheaf(?:_|%5f)[0-9a-f]{16}[\w%]*/gi, 'sheaf_...');
  const status = response.writableFinished ? response.statusCode : 'aborted';
  return `${new Date(startedAt).toISOString()} ${method} ${path} ${status} ${Date.now() - startedAt}ms\n`;
}

export async function startServer(
  host: Host,
  hostname: string,
  port: number,
  log: (line: string) => void,
): Promise<RunningServer> {
  const listener = getRequestListener(createApp({ store: host.store, timeoutMs: host.timeoutMs }).fetch, { hostname });
  const open = new Map<Socket, ServerResponse>();
  const handling = new Set<Promise<void>>();
  let stopping = false;
  const handle = (request: IncomingMessage, response: ServerResponse) => {
    const [{ socket }, startedAt] = [request, Date.now()];
    open.set(socket, response);
    response.on('close', () => {
      if (open.get(socket) === response) open.delete(socket);
      log(logLine(request, response, startedAt));
      if (stopping) socket.destroySoon();
    });
    const handled = listener(request, response).finally(() => handling.delete(handled));
    handling.add(handled);
  };
  const server = createServer(
    {
      maxHeaderSize: MAX_HEADER_BYTES,
      headersTimeout: HEADERS_TIMEOUT_MS,
      requestTimeout: 0,
      connectionsCheckingInterval: 1000,
    },
    handle,
  );
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  // The go-ahead is given only when the body is wanted, so a refused upload is never sent.
  server.on('checkContinue', handle);
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  server.setTimeout(IDLE_TIMEOUT_MS, (socket) => {
    const response = open.get(socket);
    const working = response?.req.complete && !response.headersSent;
    if (!working) socket.destroy();
  });
  await once(server.listen(port, hostname), 'listening').catch((error: unknown) => {
    throw new SheafError('RUNTIME', `cannot listen on ${hostname} port ${port}: ${(error as Error).message}`, {
      details: { reason: 'listen' },
      help: ['serve', '--port', '0'],
    });
  });
  const address = server.address() as AddressInfo;
  return {
    url: `http://${hostname.includes(':') ? `[${hostname}]` : hostname}:${address.port}`,
    async stop() {
      stopping = true;
      const closed = once(server.close(), 'close');
      for (const socket of sockets) if (!open.has(socket)) socket.destroy();
      await closed;
      await Promise.allSettled(handling);
    },
  };
}
