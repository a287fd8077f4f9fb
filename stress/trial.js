import { openBundle } from '../dist/index.js';
import { environment, newBundle } from '../test/support/cli.js';
import { hasPostgres, startPostgres } from '../test/support/postgres.js';
import { Random } from './random.js';

/** What one part of the stress run is given. */
export class Trial {
  #cleanUps = [];

  constructor(seed, form) {
    this.random = new Random(seed);
    this.form = form;
  }

  /** Picks from `{ short, full }`. */
  size(sizes) {
    return sizes[this.form];
  }

  report(figure) {
    console.log(`  ${figure}`);
  }

  /** Says that a check cannot run on this machine, which is a failure where `CI` is set. */
  skip(what) {
    if (process.env.CI) throw new Error(`cannot check ${what}`);
    this.report(`SKIPPED ${what}`);
  }

  /** Runs when the part has ended, however it does. */
  defer(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  /** Takes charge of a process that `start` or `startServer` gave. */
  own(started) {
    const { child } = started;
    this.defer(() => child.kill('SIGKILL'));
    return started;
  }

  /** Each has a `name`, and makes fresh bundles with `newBundle`. */
  async backends() {
    const sqlite = { name: 'SQLite', newBundle };
    if (!hasPostgres) {
      this.skip('PostgreSQL, which is not installed');
      return [sqlite];
    }
    const server = await startPostgres();
    this.defer(() => server.remove());
    return [
      sqlite,
      { name: 'PostgreSQL', newBundle: () => newBundle('--database', server.url, '--schema', server.newSchema()) },
    ];
  }

  async end() {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
  }
}

/** Opens a bundle in this process for as long as `work` runs. */
export async function withLibrary({ dir }, work, options = {}) {
  const library = await openBundle({ dir, gitEnvironment: environment(), ...options });
  try {
    return await work(library);
  } finally {
    await library.close();
  }
}

/** The version of each key. */
export async function headsOf(library) {
  const [{ docs }, { blobs }] = [await library.call('list', { limit: 0 }), await library.call('blobs', { limit: 0 })];
  return Object.fromEntries([
    ...docs.map(({ id, version }) => [/\.(?:md|markdown|mdx)$/i.test(id) ? id : `${id}.md`, version]),
    ...blobs.map(({ key, version }) => [key, version]),
  ]);
}

export const jsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

/** The values of the lines that are complete. */
export const parseLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
