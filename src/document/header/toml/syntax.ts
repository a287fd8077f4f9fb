import { splitLines } from '../../text.js';
import { type FieldStart, parseIfValid, type Syntax } from '../syntax.js';
import { parseToml } from './parse.js';
import { inlineToml, tomlPair } from './spelling.js';
import { tomlSplice } from './splice.js';

const NAME = String.raw`[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([\w-]+))[ \t]*`;
const PAIR = new RegExp(`^${NAME}[.=:]`);
const TABLE = new RegExp(String.raw`^[ \t]*\[\[?${NAME}(?:\.[^\],\n]*)?\]\]?[ \t]*(?:#.*)?\r?\n`);

function fieldStarts(source: string): FieldStart[] {
  const starts: FieldStart[] = [];
  let offset = 0;
  let inLongText = false;
  for (const line of splitLines(source)) {
    const table = TABLE.exec(line);
    const match = table ?? (starts.at(-1)?.isTable ? null : PAIR.exec(line));
    if (match && !inLongText)
      starts.push({ offset, name: match[1] ?? match[2] ?? match[3] ?? '', isTable: table !== null });
    if ((line.match(/"""|'''/g)?.length ?? 0) % 2 === 1) inLongText = !inLongText;
    offset += line.length;
  }
  return starts;
}

function respell(edited: string, wanted: string): string {
  return parseIfValid(TOML, `text = ${edited}`)?.fields.text === wanted ? edited : inlineToml(wanted, edited);
}

export const TOML: Syntax = {
  fence: '+++',

  parse(source) {
    const parsed = parseToml(source);
    return {
      fields: parsed.fields,
      texts: () => parsed.texts.map((text) => ({ ...text, respell })),
      splices: (wanted, eol) => [tomlSplice(source, parsed, wanted, eol)],
    };
  },

  fieldStarts,
  spellField: (name, value) => tomlPair([name], value),
  comments: (source) => parseToml(source).comments.map(({ range }) => source.slice(...range).trimEnd()),
};
