import { succeeds } from '../base/waiting.js';
import type { Command } from '../cli/command.js';
import { print, STDERR } from '../cli/terminal.js';
import { openHost } from '../client/connect.js';
import { localOrigin } from '../operations/core/host.js';
import { checkInteger, invalid } from '../operations/core/params.js';
import { startServer } from '../server/serve.js';

const LOG_DELAY_MS = 10;
const MAX_UNWRITTEN_LOG = 4 * 1024 * 1024;

/** Writes lines in batches and in the background. A log that nobody reads is dropped rather than stalling requests. */
function createLog() {
  let lines = '';
  let writing = Promise.resolve(true);
  const writeAll = () => {
    const ready = lines;
    lines = '';
    return succeeds(print(STDERR, ready, true));
  };
  const flush = () => {
    writing = writing.then(writeAll);
    return writing;
  };
  const add = (line: string) => {
    if (lines === '') setTimeout(() => void flush(), LOG_DELAY_MS);
    if (lines.length < MAX_UNWRITTEN_LOG) lines += line;
  };
  return { add, flush };
}

export const serve: Command = {
  name: 'serve',
  summary: 'Serve the bundle over HTTP, to callers with a token, until SIGTERM',
  flags: {
    host: { form: 'text', about: 'The address to listen on (default 127.0.0.1)' },
    port: { form: 'integer', about: 'The port; 0 picks a free one (default 4818)' },
  },
  examples: ['serve', 'serve --port 0 --json'],
  async run(invocation, input: { host?: string; port?: string }) {
    const hostname = input.host ?? '127.0.0.1';
    const port = checkInteger(input.port ?? 4818, 'port');
    if (port > 65_535) throw invalid('port', 'at most 65535');
    if (hostname === '') throw invalid('host', 'an address; 0.0.0.0 is all of them');
    const host = openHost(invocation.bundleFolder('serve'), invocation.settings());
    const log = createLog();
    try {
      const revision = await host.store.revision();
      invocation.report(localOrigin(host.store));
      const stopRequested = invocation.terminal.stopRequested();
      const server = await startServer(host, hostname, port, log.add);
      await invocation.announce({
        result: { serve: 'listening', url: server.url, root: host.store.layout.root },
        revision,
        warnings: [],
      });
      await stopRequested;
      await server.stop();
      await log.flush();
      return 0;
    } finally {
      await host.store.close();
    }
  },
};
