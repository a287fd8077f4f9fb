// Writes docs/commands.md from the option table. A test fails while that page is out of date.
import { writeFileSync } from 'node:fs';
import { root } from './project.js';
import { loadSource } from './source.js';

const { COMMANDS } = await loadSource('src/commands/index.ts');
const { flagName, GLOBAL_FLAGS } = await loadSource('src/cli/command.ts');
const { exampleLines, flagNote, usageOf } = await loadSource('src/cli/help.ts');

const cell = (text) => text.replace(/[|<>*]/g, '\\$&');

function flagTable(flags = {}) {
  const rows = Object.entries(flags).map(([name, flag]) => {
    const note = flagNote(flag);
    return `| \`--${flagName(name)}${flag.form === 'flag' ? '' : ' <value>'}\` | ${cell(note ? `${flag.about} (${note})` : flag.about)} |\n`;
  });
  return rows.length === 0 ? '' : `| Flag | Meaning |\n| --- | --- |\n${rows.join('')}\n`;
}

const index = COMMANDS.map(({ name, summary }) => `| [\`${name}\`](#${name.replace(' ', '-')}) | ${cell(summary)} |\n`);
const sections = COMMANDS.map(
  (command) =>
    `## ${command.name}\n\n\`${usageOf(command)}\`\n\n${cell(command.summary)}.\n\n${flagTable(command.flags)}\`\`\`bash\n${exampleLines(command).join('\n')}\n\`\`\`\n`,
);
const page = `# Commands

\`npm run reference\` generates this page from the table that also parses the flags and prints \`--help\`.

| Command | What it does |
| --- | --- |
${index.join('')}
## Flags of every command

${flagTable(GLOBAL_FLAGS)}${sections.join('\n')}`;

if (process.argv.includes('--print')) process.stdout.write(page);
else writeFileSync(`${root}/docs/commands.md`, page);
