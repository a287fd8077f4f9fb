import { Writable } from 'node:stream';
import { hasCode } from '../base/errors.js';
import type { Command } from '../cli/command.js';
import { print, STDERR, STDOUT } from '../cli/terminal.js';
import { serveTools } from '../mcp/serve.js';

export const mcp: Command = {
  name: 'mcp',
  summary: 'Serve the bundle as MCP tools, on stdin and stdout',
  flags: { read_only: { form: 'flag', about: 'Offer only the tools that change nothing' } },
  examples: ['mcp --dir ~/notes', 'mcp --remote https://sheaf.example.com --read-only'],
  async run(invocation, { read_only = false }: { read_only?: boolean }) {
    const executor = invocation.executor();
    // A missing bundle ends the command. Any other failure may pass, and reaches the agent as a tool error.
    await executor.call('whoami', {}).catch((error: unknown) => {
      if (hasCode(error, 'NOT_FOUND')) throw error;
    });
    const output = new Writable({
      write: (chunk: Buffer, _encoding, done) => void print(STDOUT, chunk, true).then(() => done(), done),
    });
    const report = (error: Error) => void print(STDERR, `${error.message}\n`).catch(() => undefined);
    await serveTools(executor, read_only, invocation.terminal.stdin(), output, report);
    await new Promise((resolve) => output.end(resolve));
    return 0;
  },
};
