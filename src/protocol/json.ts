const CONTENT_START = '"content_base64":"';

export function jsonLine(value: unknown): string {
  return `${JSON.stringify(value)}\n`;
}

/** Base64 needs no escaping, and looking for characters to escape in it is a quarter of the cost of a read. */
export function envelopeLine(envelope: { result?: object }): string {
  const content = envelope.result && 'content_base64' in envelope.result ? envelope.result.content_base64 : undefined;
  if (typeof content !== 'string') return jsonLine(envelope);
  const line = jsonLine({ ...envelope, result: { ...envelope.result, content_base64: '' } });
  const at = line.indexOf(CONTENT_START) + CONTENT_START.length;
  return line.slice(0, at) + content + line.slice(at);
}
