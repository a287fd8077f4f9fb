import { candidates } from '../cli/candidates.js';
import type { Command } from '../cli/command.js';
import { print, STDOUT, type Terminal } from '../cli/terminal.js';
import { choice } from '../operations/core/params.js';

const ASK = 'sheaf --get-yargs-completions';

/** Each asks Sheaf for the candidates, and offers file names where there are none. */
const SCRIPTS = {
  bash: `_sheaf() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    printf -v word %q "$word"
    COMPREPLY+=("$word")
  done < <(${ASK} "\${COMP_WORDS[@]:0:COMP_CWORD+1}")
}
complete -o default -F _sheaf sheaf
`,
  zsh: `#compdef sheaf
_sheaf() {
  local -a found
  found=(\${(f)"$(${ASK} "\${(@)words[1,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _sheaf sheaf
`,
  fish: `complete -c sheaf -a '(${ASK} (commandline -opc) (commandline -ct | string collect --allow-empty))'
`,
};

const SHELLS = ['bash', 'zsh', 'fish'] as const;

export const completion: Command = {
  name: 'completion',
  summary: 'Print the script that completes commands, flags and ids in bash, zsh or fish',
  operands: ['[shell]'],
  choices: { '[shell]': SHELLS },
  examples: ['source <(sheaf completion bash)', 'sheaf completion fish > ~/.config/fish/completions/sheaf.fish'],
  async run({ input, terminal }) {
    const shell = input.shell ?? /(zsh|fish)$/.exec(terminal.env.SHELL ?? '')?.[1] ?? 'bash';
    await print(STDOUT, SCRIPTS[choice('', SHELLS).parse(shell, 'the shell')]);
    return 0;
  },
};

/** Answers a completion script. The arguments are the words of the command line up to the cursor, as typed. */
export async function complete(commands: readonly Command[], terminal: Terminal): Promise<number> {
  const words = terminal.args.map((word) => word.replace(/^['"]|['"]$|\\(.)/g, '$1'));
  const args = /(?:^|\/)sheaf(?:\.cjs)?$/.test(words[0] ?? '') ? words.slice(1) : words;
  const found = await candidates(commands, { ...terminal, args });
  // A shell that has stopped listening wants no error either.
  await print(STDOUT, found.map((word) => `${word}\n`).join('')).catch(() => undefined);
  return 0;
}
