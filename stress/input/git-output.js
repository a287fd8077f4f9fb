// Branches with odd paths, authors and messages make the real Git print what its parsers here do not expect.
import { ok } from 'node:assert';
import { isUtf8 } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import { environment, temporaryFolder, versionOf, Workplace } from '../../test/support/cli.js';
import { headsOf, parseLines, withLibrary } from '../trial.js';

const BRANCHES = { short: 4, full: 200 };
// All text here is Latin-1, a character a byte, so that it can hold what is not UTF-8.
const NAME_PIECES = [
  'a',
  'A',
  ' ',
  '\n',
  '\t',
  '"',
  '\\',
  ':',
  '-',
  '.md',
  '\xff',
  '\xc3\xa9',
  'e\xcc\x81',
  '\x01',
  ':100644 ',
  ' blob 3',
  'x'.repeat(260),
];
const MESSAGE_PIECES = [
  'text',
  '\n',
  '\n\n',
  '\r',
  '\xff',
  '\x1b[31m',
  'Sheaf-Commit: 0\n',
  '\nSheaf-Change: ',
  'null',
  '[]',
  '{"actor":',
  '{"actor":7}',
  '\nSheaf-Change: {"actor":"\\u0000\\ud800","type":"not a type","moved":"../x","keys":[1,null]}\n',
  '\nSheaf-Change: {"actor":"","trace":"\\n","type":"text/html","moved":""}\n',
];
const AUTHOR_PIECES = ['ops', ' ', '\t', '\xff', '"', '%x00', 'y'.repeat(2000)];
const CONTENT_PIECES = ['text', '\n', '\0', '\xff', '---\n', 'a: [', `${'0'.repeat(40)} blob 5\n`, ' missing\n'];

function joined(random, pieces, most) {
  return Array.from({ length: random.below(most + 1) }, () => random.pick(pieces)).join('');
}

const data = (text) => `data ${text.length}\n${text}\n`;
const quoted = (path) =>
  `"${path.replace(/[^a-z\d/]/gi, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`)}"`;

/** Makes a branch of several commits, and returns the content of each plain file at its tip. */
function makeBranch(random, url) {
  const files = new Map();
  let stream = '';
  for (let commit = 0; commit < 6; commit++) {
    const person = `${joined(random, AUTHOR_PIECES, 3)} <> ${commit} +0000`;
    stream += `commit refs/heads/sheaf\ncommitter ${person}\n${data(joined(random, MESSAGE_PIECES, 6))}`;
    for (let change = random.below(10); change > 0; change--) {
      // The number keeps paths from clashing, so that each is either a key or no key.
      const path = `${joined(random, NAME_PIECES, 2)}${commit}${change}${joined(random, NAME_PIECES, 2)}`;
      const [mode, content] = [
        random.pick(['100644', '100644', '100755', '120000']),
        joined(random, CONTENT_PIECES, 4),
      ];
      stream += `M ${mode} inline ${quoted(path)}\n${data(content)}`;
      if (mode !== '120000') files.set(path, content);
    }
  }
  execFileSync('git', ['init', '--quiet', '--bare', url], { env: environment() });
  execFileSync('git', ['-C', url, 'fast-import', '--quiet'], {
    env: environment(),
    input: Buffer.from(stream, 'latin1'),
  });
  return [...files].map((pair) => pair.map((text) => Buffer.from(text, 'latin1')));
}

// eslint-disable-next-line no-control-regex
const isKey = (path) => isUtf8(path) && path.length <= 255 && !/[\0-\x1f\\]/.test(path.toString());

export async function run(trial) {
  const [branches, total] = [trial.size(BRANCHES), { stored: 0, held: 0 }];
  for (let number = 0; number < branches; number++) {
    const [url, clone] = [temporaryFolder(), new Workplace(temporaryFolder())];
    const files = makeBranch(trial.random, url);
    const keys = files.filter(([path]) => isKey(path));
    const [{ error }] = parseLines((await clone.run(['clone', url, '.', '--envelope'])).stdout);
    const [held, unfit] = [error?.details.held?.length ?? 0, files.length - keys.length];
    ok(
      error ? error.code === 'CONFLICT' && held === unfit : unfit === 0,
      `branch ${number} has ${unfit} paths that are no keys, and clone gave ${JSON.stringify(error)}`,
    );
    await withLibrary(clone, async (library) => {
      const heads = await headsOf(library);
      ok(
        Object.keys(heads).length === keys.length,
        `branch ${number}: ${Object.keys(heads).length} of ${keys.length} files are stored`,
      );
      for (const [path, content] of keys)
        ok(
          heads[path.toString().normalize()] === versionOf(content),
          `branch ${number}: ${JSON.stringify(path.toString())} has other bytes`,
        );
      await library.call('changes', { since: 0 });
      await library.call('verify');
    });
    total.stored += keys.length;
    total.held += held;
  }
  trial.report(
    `${branches} generated branches: ${total.stored} files stored byte for byte, ${total.held} held and named`,
  );
}
