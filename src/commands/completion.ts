import type { Command } from '../cli/command.js';
import { print, STDOUT } from '../cli/terminal.js';
import { choice } from '../operations/params.js';

const ASK = 'sheaf --get-yargs-completions';

/** Each asks Sheaf for the candidates, and offers file names where there are none. */
const SCRIPTS = {
  bash: `_sheaf() {
  local IFS=$'\\n'
  COMPREPLY=($(compgen -W "$(${ASK} "\${COMP_WORDS[@]:0:COMP_CWORD+1}")" -- "\${COMP_WORDS[COMP_CWORD]}"))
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

const shell = choice('The shell', ['bash', 'zsh', 'fish']);

export const completion: Command = {
  name: 'completion',
  summary: 'Print the script that completes commands and flags in bash, zsh or fish',
  operands: ['[shell]'],
  examples: ['source <(sheaf completion bash)', 'sheaf completion fish > ~/.config/fish/completions/sheaf.fish'],
  async run({ input, terminal }) {
    await print(
      STDOUT,
      SCRIPTS[shell.parse(input.shell ?? /(zsh|fish)$/.exec(terminal.env.SHELL ?? '')?.[1] ?? 'bash', 'shell')],
    );
    return 0;
  },
};

/** Answers a completion script. The words are the command line up to the cursor. */
export async function complete(commands: readonly Command[], words: readonly string[]): Promise<number> {
  const found = await (
    await import('../cli/help.js')
  ).completions(commands, words[0] === 'sheaf' ? words.slice(1) : words);
  await print(STDOUT, found.map((word) => `${word}\n`).join(''));
  return 0;
}
