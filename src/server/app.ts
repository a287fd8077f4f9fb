import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { SheafError, usage } from '../base/errors.js';
import { succeeds } from '../base/waiting.js';
import { type Answer, jsonAnswer } from './answers.js';
import { Exchange, type Services } from './exchange.js';
import { MEMORY_OF_REQUEST } from './limits.js';
import { deleteObject, getObject, OBJECTS_PATH, putObject } from './objects-route.js';
import { describeApi } from './openapi.js';
import { runOperation } from './ops-route.js';

type Env = { Bindings: HttpBindings };
type Handler = (exchange: Exchange, context: Context<Env>) => Promise<Answer>;

function byMethod(handlers: Record<string, Handler>): Handler {
  const allow = Object.keys(handlers).join(', ');
  const refuse = () =>
    Promise.reject(usage(`this path takes ${allow}`, { details: { reason: 'method_not_allowed', allow } }));
  return (exchange, context) => (handlers[exchange.incoming.method ?? ''] ?? refuse)(exchange, context);
}

function noRoute(): Promise<Answer> {
  const details = { reason: 'no_route' };
  return Promise.reject(new SheafError('NOT_FOUND', 'there is no such path; /v1/openapi.json lists them', { details }));
}

async function description(exchange: Exchange): Promise<Answer> {
  await exchange.identify();
  return jsonAnswer(200, describeApi());
}

async function health({ services }: Exchange): Promise<Answer> {
  const ok = await succeeds(services.host.store.revision());
  return jsonAnswer(ok ? 200 : 503, { ok });
}

function createApp(services: Services): Hono<Env> {
  const route = (handle: Handler) => async (context: Context<Env>) => {
    const exchange = new Exchange(services, context.env.incoming, context.env.outgoing);
    let answer: Answer;
    try {
      exchange.reserve(MEMORY_OF_REQUEST);
      answer = await handle(exchange, context);
    } catch (error) {
      answer = await exchange.refusal(error);
    }
    return exchange.respond(answer);
  };
  const operation: Handler = (exchange, context) => runOperation(exchange, context.req.param('op') ?? '');
  // Routes see the path as it was sent, so that a key with `..` in it is refused rather than resolved.
  const getPath = (_request: Request, options?: { env?: HttpBindings }) =>
    options?.env?.incoming.url?.split('?', 1)[0] ?? '/';
  return new Hono<Env>({ getPath })
    .all(`${OBJECTS_PATH}*`, route(byMethod({ GET: getObject, HEAD: getObject, PUT: putObject, DELETE: deleteObject })))
    .all('/v1/ops/:op', route(byMethod({ POST: operation })))
    .get('/healthz', route(health))
    .on('GET', ['/openapi.json', '/v1/openapi.json'], route(description))
    .notFound(route(noRoute));
}

/** Resolves once the work of a request is over, even where its caller has gone. */
export function createListener(
  services: Services,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  // The adapter would cut off the rest of a refused upload, whose sender may not read the refusal before it is done.
  return getRequestListener(createApp(services).fetch, { hostname: 'localhost', autoCleanupIncoming: false });
}
