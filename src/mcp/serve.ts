import type { Readable, Writable } from 'node:stream';
import { type CallToolResult, McpServer, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Executor } from '../client/executor.js';
import { fromJson, withContent } from '../operations/json-forms.js';
import { envelopeError, startTrace } from '../output/envelope.js';
import { toSheafError } from '../output/errors.js';
import { describeTool, offeredOperations } from './tools.js';
import { DrainingTransport } from './transport.js';

const INSTRUCTIONS =
  'Sheaf stores Markdown documents and blobs. Pass the version that you read as expected_version when you write. ' +
  'STALE_HEAD means that somebody wrote in between: read again and redo the edit, or set merge.';

function toolResult(value: object, isError: boolean): CallToolResult {
  const text = JSON.stringify(value);
  return { content: [{ type: 'text', text }], structuredContent: JSON.parse(text) as Record<string, unknown>, isError };
}

/** Serves until the input ends and all that it asked has been answered. */
export async function serveTools(
  executor: Executor,
  readOnly: boolean,
  input: Readable,
  output: Writable,
  onError: (error: Error) => void,
): Promise<void> {
  const offered = offeredOperations(readOnly);
  // Calls take effect in the order in which they arrive, even from a client that does not wait for answers.
  let turn: Promise<unknown> = Promise.resolve();
  const callTool = async (name: string, given: unknown): Promise<CallToolResult> => {
    const operation = offered.get(name);
    if (!operation) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `there is no tool ${name}`);
    const submitted = turn.then(() => executor.submit(operation, fromJson(given), startTrace()));
    turn = submitted.catch(() => undefined);
    try {
      return toolResult((await withContent(await (await submitted).outcome)).result, false);
    } catch (error) {
      return toolResult({ error: envelopeError(toSheafError(error)) }, true);
    }
  };
  // The operations check their own input, so that a bad call gets the same code and message as everywhere else.
  const createServer = () => {
    const mcp = new McpServer({ name: 'sheaf', version: SHEAF_VERSION }, { instructions: INSTRUCTIONS });
    mcp.server.registerCapabilities({ tools: {} });
    mcp.server.setRequestHandler('tools/list', () => ({
      tools: [...offered].map(([name, operation]) => describeTool(name, operation)),
    }));
    mcp.server.setRequestHandler('tools/call', ({ params }) => callTool(params.name, params.arguments ?? {}));
    return mcp;
  };
  const transport = new DrainingTransport(input, output);
  const handle = serveStdio(createServer, { transport, onerror: onError });
  await transport.drained;
  await handle.close();
}
