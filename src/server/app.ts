import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context, Hono } from 'hono';
import type { Host } from '../operations/dispatch.js';
import { SheafError, usage } from '../output/errors.js';
import { Exchange } from './exchange.js';
import { deleteObject, getObject, OBJECTS_PATH, putObject } from './objects-route.js';
import { describeApi } from './openapi.js';
import { runOperation } from './ops-route.js';

type Env = { Bindings: HttpBindings };

/** The routes. Each writes to Node's response itself, so that bytes are never copied into a web stream. */
export function createApp(host: Host): Hono<Env> {
  const route =
    (handle: (exchange: Exchange, context: Context<Env>) => Promise<void>) => async (context: Context<Env>) => {
      const exchange = new Exchange(host, context.env.incoming, context.env.outgoing);
      await handle(exchange, context).catch((error: unknown) => exchange.fail(error));
      return RESPONSE_ALREADY_SENT;
    };
  const refuse = (error: () => SheafError) => route(() => Promise.reject(error()));
  const wrongMethod = refuse(() =>
    usage('that method does not go with that path', { details: { reason: 'method_not_allowed' } }),
  );
  const objects: Record<string, ReturnType<typeof route> | undefined> = {
    GET: route(getObject),
    HEAD: route(getObject),
    PUT: route(putObject),
    DELETE: route(deleteObject),
  };
  const operation = route((exchange, context) => runOperation(exchange, context.req.param('op') ?? ''));
  const health = route(async (exchange) => {
    const ok = await host.store.read(() => Promise.resolve(true)).catch(() => false);
    exchange.sendJson(ok ? 200 : 503, { ok });
  });
  const description = route(async (exchange) => {
    await exchange.identify();
    exchange.sendJson(200, describeApi());
  });
  return new Hono<Env>()
    .all(`${OBJECTS_PATH}*`, (context) => (objects[context.env.incoming.method ?? ''] ?? wrongMethod)(context))
    .all('/v1/ops/:op', (context) => (context.req.method === 'POST' ? operation : wrongMethod)(context))
    .get('/healthz', health)
    .on('GET', ['/openapi.json', '/v1/openapi.json'], description)
    .notFound(
      refuse(
        () =>
          new SheafError('NOT_FOUND', 'there is no such path; /v1/openapi.json lists them', {
            details: { reason: 'no_route' },
          }),
      ),
    );
}
