import { millisecondsIn } from '../base/spans.js';
import type { Command } from '../cli/command.js';
import { print, STDERR, STDOUT } from '../cli/terminal.js';
import { watchFolder } from '../folder/watch.js';
import { invalid } from '../operations/core/params.js';
import { envelopeError } from '../protocol/envelope.js';
import { jsonLine } from '../protocol/json.js';

export const watchCommand: Command = {
  name: 'watch',
  summary: 'Save whenever a file or a head changes, and print a line of JSON for each save, until SIGINT or SIGTERM',
  operands: ['[folder]'],
  flags: { sync: { form: 'text', about: 'Also sync, this often: 30s, 5m or 1h' } },
  examples: ['watch', 'watch --sync 30s'],
  writes: true,
  risky: true,
  async run(invocation, { folder, sync }: { folder?: string; sync?: string }) {
    const syncMs = sync === undefined ? undefined : millisecondsIn(/^\d+$/.test(sync) ? `${sync}s` : sync);
    if (sync !== undefined && syncMs === undefined) throw invalid('sync', 'a time such as 30s, 5m or 1h');
    const stop = new AbortController();
    void invocation.terminal.stopRequested().then(() => stop.abort());
    let printing = Promise.resolve();
    /** Saves go on while a line waits for its reader, and end once there is no reader. */
    const printLine = (channel: number, line: object) => {
      printing = printing.then(() => print(channel, jsonLine(line), true));
      printing.catch(() => stop.abort());
    };
    await watchFolder(invocation.folderCall(), folder, {
      syncMs,
      signal: stop.signal,
      onSave: (receipt) => printLine(STDOUT, receipt),
      onFailure: (step, failure) => printLine(STDERR, { step, error: envelopeError(failure) }),
    });
    await printing;
    return 0;
  },
};
