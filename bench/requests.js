import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startSheaf, temporaryFolder, versionOf } from '../test/support/cli.js';
import { documentOf, idOf } from './corpus.js';
import { timeCall } from './measure.js';

/** Writes that go round the documents of `bundleOf(documents)`, each replacing the version before it. */
export function* conditionalWrites(count, documents) {
  const heads = new Map();
  for (let at = 0; at < count; at++) {
    const number = at % documents;
    const content = Buffer.from(documentOf(number, documents, 1 + Math.floor(at / documents)));
    const expected_version = heads.get(number) ?? versionOf(documentOf(number, documents));
    heads.set(number, versionOf(content));
    yield { doc_key: `${idOf(number)}.md`, content, expected_version };
  }
}

export function* writeLines(count, documents) {
  for (const { content, ...write } of conditionalWrites(count, documents)) {
    yield `${JSON.stringify({ op: 'promote', ...write, content_base64: content.toString('base64') })}\n`;
  }
}

export function requestFile(lines) {
  const path = join(temporaryFolder(), 'requests.jsonl');
  writeFileSync(path, [...lines].join(''));
  return path;
}

/** A running command that answers a line with a line. A failure ends the benchmark. */
export function openConversation(cwd, args) {
  const { child, ended } = startSheaf(args, { cwd, input: 'open' });
  child.stdout.removeAllListeners('data');
  const answers = createInterface({ input: child.stdout });
  return {
    async ask(line) {
      child.stdin.write(line);
      const [answer] = await once(answers, 'line');
      if (answer.includes('"error":{')) throw new Error(answer);
      return answer;
    },
    end() {
      child.stdin.end();
      return ended;
    },
  };
}

/** Milliseconds to have lines answered, each sent only when the one before has been. */
export async function timeConversation(cwd, args, lines, greeting) {
  const { ask, end } = openConversation(cwd, args);
  if (greeting) await ask(greeting);
  return timeCall(async () => {
    for (const line of lines) await ask(line);
  }).finally(end);
}
