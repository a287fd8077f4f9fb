import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context, Hono } from 'hono';
import { SheafError, usage } from '../base/errors.js';
import type { Host } from '../operations/core/dispatch.js';
import { Exchange } from './exchange.js';
import { deleteObject, getObject, OBJECTS_PATH, putObject } from './objects-route.js';
import { describeApi } from './openapi.js';
import { runOperation } from './ops-route.js';

type Env = { Bindings: HttpBindings };
type Handler = (exchange: Exchange, context: Context<Env>) => Promise<void>;

function byMethod(handlers: Record<string, Handler>): Handler {
  const allow = Object.keys(handlers).join(', ');
  const refuse = () =>
    Promise.reject(usage(`this path takes ${allow}`, { details: { reason: 'method_not_allowed', allow } }));
  return (exchange, context) => (handlers[exchange.incoming.method ?? ''] ?? refuse)(exchange, context);
}

function noRoute(): Promise<void> {
  const details = { reason: 'no_route' };
  return Promise.reject(new SheafError('NOT_FOUND', 'there is no such path; /v1/openapi.json lists them', { details }));
}

async function sendDescription(exchange: Exchange): Promise<void> {
  await exchange.identify();
  exchange.sendJson(200, describeApi());
}

/** The routes. Each writes to Node's response itself, so that bytes are never copied into a web stream. */
function createApp(host: Host): Hono<Env> {
  const route = (handle: Handler) => async (context: Context<Env>) => {
    const exchange = new Exchange(host, context.env.incoming, context.env.outgoing);
    try {
      await handle(exchange, context);
    } catch (error) {
      await exchange.fail(error);
    }
    return RESPONSE_ALREADY_SENT;
  };
  const sendHealth: Handler = async (exchange) => {
    const ok = await host.store.read(() => Promise.resolve(true)).catch(() => false);
    exchange.sendJson(ok ? 200 : 503, { ok });
  };
  const operation: Handler = (exchange, context) => runOperation(exchange, context.req.param('op') ?? '');
  // Routes see the path as it was sent, so that a key with `..` in it is refused rather than resolved.
  const getPath = (_request: Request, options?: { env?: HttpBindings }) =>
    options?.env?.incoming.url?.split('?', 1)[0] ?? '/';
  return new Hono<Env>({ getPath })
    .all(`${OBJECTS_PATH}*`, route(byMethod({ GET: getObject, HEAD: getObject, PUT: putObject, DELETE: deleteObject })))
    .all('/v1/ops/:op', route(byMethod({ POST: operation })))
    .get('/healthz', route(sendHealth))
    .on('GET', ['/openapi.json', '/v1/openapi.json'], route(sendDescription))
    .notFound(route(noRoute));
}

/** Resolves once the work of a request is over, even where its caller has gone. */
export function createListener(host: Host): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const app = createApp(host);
  return getRequestListener(
    async (request, bindings) => {
      // For HEAD, Hono returns a copy of the route's response, which would be sent a second time.
      await app.fetch(request, bindings);
      return RESPONSE_ALREADY_SENT;
    },
    { hostname: 'localhost' },
  );
}
