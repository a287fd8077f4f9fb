import { rmSync } from 'node:fs';
import { emptyBundle, randomFile } from './corpus.js';
import { DISCARD_OUTPUT, inTurn, timed, timeSheaf, timeShell, weighSheaf } from './measure.js';
import { atMost, header, memory, times } from './report.js';

const PULL = ['pull', '--doc-key', 'large.bin', '--out', '-'];
const promote = (file) => ['promote', file, '--doc-key', 'large.bin', '--force'];

export default async function blobs() {
  const file = randomFile(512);
  let bundle = emptyBundle();
  const promoteAfresh = () => {
    rmSync(bundle, { recursive: true });
    bundle = emptyBundle();
    timeShell(bundle, 'sync');
    return timeSheaf(bundle, promote(file));
  };
  const [stored, read, piped, hashed, copied] = await inTurn(
    5,
    promoteAfresh,
    () => timeSheaf(bundle, PULL, DISCARD_OUTPUT),
    () => timeShell(bundle, `sheaf ${PULL.join(' ')} | cat > /dev/null`),
    () => timed('openssl', ['dgst', '-sha256', file]),
    () => timeShell(bundle, `dd if='${file}' of=copy bs=1048576 conv=fsync`),
  );
  header();
  times('`pull --out -` of 512 MiB', read, '`openssl dgst`', hashed, atMost(1.25));
  times('The same into a pipe', piped, '`openssl dgst`', hashed);
  times('`promote` of 512 MiB', stored, '`openssl dgst`', hashed, atMost(1.8));
  times('The same, against the disk', stored, '`dd conv=fsync`', copied);
  for (const [size, source] of [
    ['512 MiB', file],
    ['3 GiB', randomFile(3072)],
  ]) {
    memory(`\`promote\` of ${size}`, weighSheaf(bundle, promote(source)).mebibytes, 100);
    memory(`\`pull\` of ${size}`, weighSheaf(bundle, PULL, DISCARD_OUTPUT).mebibytes, 100);
    rmSync(source);
  }
  rmSync(bundle, { recursive: true });
}
