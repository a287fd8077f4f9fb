import { PassThrough, type Readable, type Writable } from 'node:stream';
import type { JSONRPCMessage } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { MAX_JSON_BYTES } from '../operations/json-forms.js';

/** The SDK's transport closes when its input ends, and drops the replies still owed. This one waits for them. */
export class DrainingTransport extends StdioServerTransport {
  /** Resolves once the input has ended and every request is answered, or the transport has closed. */
  readonly drained: Promise<void>;
  private readonly owed = new Set<unknown>();
  private inputEnded = false;
  private finish: () => void = () => undefined;

  constructor(input: Readable, output: Writable) {
    const endless = new PassThrough();
    super(endless, output, { maxBufferSize: MAX_JSON_BYTES });
    this.drained = new Promise((resolve) => (this.finish = resolve));
    const onEnd = () =>
      // The newline completes a last request that has none.
      endless.write('\n', () => {
        setImmediate(() => {
          this.inputEnded = true;
          this.settle();
        });
      });
    input.once('end', onEnd).once('error', onEnd).pipe(endless, { end: false });
  }

  override start(): Promise<void> {
    const deliver = this.onmessage;
    this.onmessage = (message) => {
      // A subscription is a request that is never answered.
      if ('method' in message && 'id' in message && message.method !== 'subscriptions/listen')
        this.owed.add(message.id);
      if ('method' in message && message.method === 'notifications/cancelled')
        this.owed.delete(message.params?.requestId);
      deliver?.(message);
    };
    return super.start();
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    await super.send(message);
    if (!('method' in message)) this.owed.delete(message.id);
    this.settle();
  }

  override close(): Promise<void> {
    this.finish();
    return super.close();
  }

  private settle(): void {
    if (this.inputEnded && this.owed.size === 0) this.finish();
  }
}
