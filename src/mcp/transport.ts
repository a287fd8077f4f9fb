import type { Readable, Writable } from 'node:stream';
import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  ProtocolErrorCode,
  type Transport,
} from '@modelcontextprotocol/server';
import { ByteReader } from '../base/byte-reader.js';
import { messageOf } from '../base/errors.js';
import { isFields } from '../document/header/fields.js';
import { isBlankLine, jsonTooLarge, MAX_JSON_BYTES, parseJsonRequest } from '../operations/core/json-forms.js';
import { jsonLine } from '../protocol/json.js';

/** Reading stops while this many requests are unanswered, so a client that reads slowly does not make memory grow. */
const MAX_OPEN_REQUESTS = 64;

/**
 * JSON-RPC, one message a line. The SDK's own stdio transport drops the replies still owed when its input ends,
 * ignores a line that is not JSON, and replaces bytes that are not UTF-8, which would then be stored.
 */
export class LineTransport implements Transport {
  onmessage: Transport['onmessage'];
  onclose: Transport['onclose'];
  onerror: Transport['onerror'];
  /** The ids of the requests that have no answer yet. */
  private readonly owed: unknown[] = [];
  private onAnswer: (() => void) | undefined;

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    // With nobody left to answer, there is no point in reading on.
    output.on('error', () => input.destroy());
  }

  start(): Promise<void> {
    return Promise.resolve();
  }

  /** Hands over each message. Resolves once the input has ended and every request is answered. */
  async deliverAll(): Promise<void> {
    const reader = new ByteReader(this.input);
    // An input that fails has ended too.
    const nextLine = () => reader.line(MAX_JSON_BYTES).catch(() => undefined);
    for (let line = await nextLine(); line !== undefined; line = await nextLine()) {
      await this.deliver(line);
      await this.owingFewerThan(MAX_OPEN_REQUESTS);
    }
    await this.owingFewerThan(1);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    await this.write(message);
    if (!('method' in message)) this.settle(message.id);
  }

  close(): Promise<void> {
    this.onclose?.();
    return Promise.resolve();
  }

  private async deliver(line: Buffer | 'too long'): Promise<void> {
    if (line === 'too long') return this.refuse(null, ProtocolErrorCode.InvalidRequest, jsonTooLarge().message);
    if (isBlankLine(line)) return;
    let value: unknown;
    let message: JSONRPCMessage;
    try {
      value = parseJsonRequest(line);
      message = parseJSONRPCMessage(value);
    } catch (error) {
      if (value === undefined) return this.refuse(null, ProtocolErrorCode.ParseError, messageOf(error));
      const id = isFields(value) ? (value.id ?? null) : null;
      return this.refuse(id, ProtocolErrorCode.InvalidRequest, 'the line is not a JSON-RPC 2.0 message');
    }
    // Neither a subscription nor a cancelled request is ever answered.
    if ('method' in message && 'id' in message && message.method !== 'subscriptions/listen') this.owed.push(message.id);
    if ('method' in message && message.method === 'notifications/cancelled') this.settle(message.params?.requestId);
    this.onmessage?.(message);
  }

  private refuse(id: unknown, code: ProtocolErrorCode, message: string): Promise<void> {
    return this.write({ jsonrpc: '2.0', id, error: { code, message } });
  }

  private write(message: object): Promise<void> {
    return new Promise((resolve) => this.output.write(jsonLine(message), () => resolve()));
  }

  private settle(id: unknown): void {
    if (this.owed.includes(id)) this.owed.splice(this.owed.indexOf(id), 1);
    this.onAnswer?.();
  }

  private async owingFewerThan(count: number): Promise<void> {
    while (this.owed.length >= count) {
      await new Promise<void>((resolve) => {
        this.onAnswer = resolve;
      });
    }
  }
}
