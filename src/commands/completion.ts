import type { Command } from '../cli/command.js';
import { print, STDOUT } from '../cli/terminal.js';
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
  [[ \${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null || true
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
  summary: 'Print the script that completes commands, flags, ids and the fields of kinds in bash, zsh or fish',
  operands: ['[shell]'],
  choices: { '[shell]': SHELLS },
  examples: ['source <(sheaf completion bash)', 'sheaf completion fish > ~/.config/fish/completions/sheaf.fish'],
  async run({ terminal }, input: { shell?: string }) {
    const shell = input.shell ?? /(zsh|fish)$/.exec(terminal.env.SHELL ?? '')?.[1] ?? 'bash';
    await print(STDOUT, SCRIPTS[choice('', SHELLS).parse(shell, 'the shell')]);
    return 0;
  },
};
