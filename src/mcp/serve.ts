import type { Readable, Writable } from 'node:stream';
import { type CallToolResult, McpServer, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { overLimit, toSheafError } from '../base/errors.js';
import type { Executor } from '../client/executor.js';
import { fromJson, withContent } from '../operations/core/json-forms.js';
import { type Form, invalid } from '../operations/core/params.js';
import { onlyLocal } from '../operations/core/request.js';
import { type OperationName, OPERATIONS } from '../operations/table.js';
import { envelopeError, type Outcome, startTrace } from '../protocol/envelope.js';
import { describeTool, offeredOperations } from './tools.js';
import { LineTransport } from './transport.js';

const INSTRUCTIONS =
  'Sheaf stores Markdown documents and blobs. Pass the version that you read as expected_version when you write. ' +
  'STALE_HEAD means that somebody wrote in between: read again and redo the edit, or set merge.';

/** A result travels twice, as text and as structure, and clients drop a connection whose message is over 10 MiB. */
const MAX_RESULT_BYTES = 3 * 1024 * 1024;

function toolResult(json: string, isError: boolean): CallToolResult {
  const structuredContent = JSON.parse(json) as Record<string, unknown>;
  return { content: [{ type: 'text', text: json }], structuredContent, isError };
}

/** A write's receipt is never refused for its size, since the write has landed. */
async function receiptOf(operation: OperationName, outcome: Outcome): Promise<string> {
  const json = JSON.stringify((await withContent(outcome)).result);
  if (OPERATIONS[operation].kind !== 'read' || Buffer.byteLength(json) <= MAX_RESULT_BYTES) return json;
  throw overLimit(
    'the result is over the limit of 3 MiB for a tool; ask for less, with limit or field',
    'tool_result_bytes',
    MAX_RESULT_BYTES,
  );
}

/** Models often send a list or an object as text that holds its JSON. */
function decoded(name: string, form: Form | undefined, value: unknown): unknown {
  const isEncoded = typeof value === 'string' && ((form === 'list' && /^\s*\[.*\]\s*$/s.test(value)) || form === 'map');
  if (!isEncoded) return value;
  try {
    return JSON.parse(value);
  } catch {
    throw invalid(name, form === 'list' ? 'a JSON list of texts' : 'an object of field names and values');
  }
}

function inputOf(operation: OperationName, given: Record<string, unknown>): unknown {
  if (given.shared) throw onlyLocal('--shared');
  const { params } = OPERATIONS[operation];
  return fromJson(
    Object.fromEntries(Object.entries(given).map(([name, value]) => [name, decoded(name, params[name]?.form, value)])),
  );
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
  const callTool = async (
    name: string,
    given: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<CallToolResult> => {
    const operation = offered.get(name);
    if (!operation) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `there is no tool ${name}`);
    const submitted = turn.then(() => executor.submit(operation, inputOf(operation, given), startTrace(), signal));
    turn = submitted.catch(() => undefined);
    try {
      const { outcome } = await submitted;
      return toolResult(await receiptOf(operation, await outcome), false);
    } catch (error) {
      return toolResult(JSON.stringify({ error: envelopeError(toSheafError(error)) }), true);
    }
  };
  // The operations check their own input, so that a bad call gets the same code and message as everywhere else.
  const createServer = () => {
    const mcp = new McpServer({ name: 'sheaf', version: SHEAF_VERSION }, { instructions: INSTRUCTIONS });
    mcp.server.registerCapabilities({ tools: {} });
    mcp.server.setRequestHandler('tools/list', () => ({
      tools: [...offered].map(([name, operation]) => describeTool(name, operation)),
    }));
    mcp.server.setRequestHandler('tools/call', ({ params }, { mcpReq }) =>
      callTool(params.name, params.arguments ?? {}, mcpReq.signal),
    );
    return mcp;
  };
  const transport = new LineTransport(input, output);
  const handle = serveStdio(createServer, { transport, onerror: onError });
  await transport.deliverAll();
  await handle.close();
}
