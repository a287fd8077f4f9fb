import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startServer } from '../support/cli.js';
import { describeWithPostgres } from '../support/postgres-suite.js';

const [CLIENTS, INCREMENTS] = [32, 3];

describeWithPostgres('three servers on one database', (postgres) => {
  test('keep an exact counter under 32 clients, while one is killed and the database crashes', async () => {
    const bundle = await postgres.newBundle();
    await bundle.ok(['member', 'add', 'ops', '--role', 'admin']);
    const { token } = await bundle.ok(['token', 'create', 'ops']);
    const { revision: start } = await bundle.ok(['doc', 'write', 'counter', '--set', 'count=0', '--body', '']);
    const machines = [
      bundle,
      ...(await Promise.all([1, 2].map(() => postgres.newBundle(postgres.url, bundle.schema)))),
    ];
    const servers = await Promise.all(machines.map((machine) => startServer(machine)));
    onTestFinished(() => Promise.all(servers.map((server) => server.stop('SIGKILL'))));

    let [turn, failures] = [0, 0];
    /** Asks one server after another, as a load balancer would, until one has a definite answer. */
    async function call(op, input) {
      for (;;) {
        const envelope = await fetch(`${servers[turn++ % servers.length].url}/v1/ops/${op}`, {
          method: 'POST',
          headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
          body: JSON.stringify(input),
        })
          .then((response) => response.json())
          .catch(() => ({ error: { code: 'TRANSIENT' } }));
        if (envelope.error?.code !== 'TRANSIENT') return envelope;
        failures++;
        await sleep(100);
      }
    }

    const acknowledged = [];
    const faults = [];
    const mishaps = {
      20: () => servers[0].stop('SIGKILL'),
      45: () => postgres.stop('immediate').then(postgres.start),
    };
    async function increment(client) {
      for (let attempt = 0; ; attempt++) {
        const { version, frontmatter } = (await call('doc.read', { id: 'counter' })).result;
        const count = frontmatter.count + 1;
        const write = { id: 'counter', set: { count }, expected_version: version, request_id: `${client}-${count}` };
        const { result, error } = await call('doc.update', write);
        if (result) return { count, revision: result.revision };
        expect(error.code).toBe('STALE_HEAD');
        await sleep(Math.random() * Math.min(1000, 50 * 2 ** attempt));
      }
    }
    async function runClient(_, client) {
      for (let done = 0; done < INCREMENTS; done++)
        faults.push(mishaps[acknowledged.push(await increment(client))]?.());
    }
    await Promise.all(Array.from({ length: CLIENTS }, runClient));
    await Promise.all(faults);

    const total = CLIENTS * INCREMENTS;
    const expected = Array.from({ length: total }, (_, at) => ({ count: at + 1, revision: start + at + 1 }));
    expect(acknowledged.sort((a, b) => a.count - b.count)).toEqual(expected);
    expect((await bundle.ok(['doc', 'read', 'counter'])).frontmatter.count).toBe(total);
    const { changes } = await bundle.ok(['changes', '--since', start, '--limit', 0]);
    expect(changes.map(({ revision }) => revision)).toEqual(expected.map(({ revision }) => revision));
    expect((await bundle.ok(['verify'])).problems).toEqual([]);
    expect(failures).toBeGreaterThan(0);
    for (const { url } of servers.slice(1)) expect((await fetch(`${url}/healthz`)).status).toBe(200);
  });
});
