import { type SheafError, usage } from '../../base/errors.js';
import { mendedLines, SoundPart } from './faults.js';
import { type Fields, getOwn, type Path, sameValue, withValues } from './fields.js';
import { isToml, type Sections } from './sections.js';
import { spliceFields } from './splice.js';
import { isSyntaxFault, type ParsedHeader, type Replacement, type Syntax } from './syntax.js';
import { replaceInTexts } from './texts.js';
import { TOML } from './toml/syntax.js';
import { YAML } from './yaml/syntax.js';

export function syntaxOf(sections: Pick<Sections, 'open'>): Syntax {
  return isToml(sections) ? TOML : YAML;
}

/** A document's header, in either syntax, with as many of its fields as can be read. */
export class Header {
  /** Why some of the fields cannot be read. */
  readonly fault: SheafError | undefined;
  private readonly syntax: Syntax;
  private readonly sound: SoundPart | undefined;
  private readonly source: string;
  private readonly parsed: ParsedHeader;

  /** Throws where no field can be read. */
  constructor(sections: Pick<Sections, 'open' | 'header'>) {
    this.syntax = syntaxOf(sections);
    this.source = sections.header;
    try {
      this.parsed = this.syntax.parse(this.source);
    } catch (error) {
      if (!isSyntaxFault(error)) throw error;
      this.fault = error;
      this.sound = SoundPart.of(this.syntax, this.source);
      if (!this.sound) throw error;
      this.source = this.sound.source;
      this.parsed = this.syntax.parse(this.source);
    }
  }

  get fields(): Fields {
    return this.parsed.fields;
  }

  /** Whether a top-level field is there, and cannot be read. */
  isFaulty(name: string): boolean {
    return this.sound?.faultyNames.has(name) ?? false;
  }

  /**
   * The source that reads as the wanted fields. Of the faulty fields, those that are `mended` take their wanted value
   * or go, and the others stay as they are. `fields` is given where the result is known to have no fault.
   */
  withFields(
    wanted: Fields,
    eol: string,
    mended: ReadonlySet<string> = new Set(),
  ): { header: string; fields?: Fields } {
    const { syntax, source, parsed, sound } = this;
    if (!sound) return spliceFields(syntax, source, wanted, { eol, parsed });
    const inPlace = sound.faulty.flatMap(({ name, isTable }) =>
      name !== undefined && mended.has(name) && !isTable ? name : [],
    );
    const others = withValues(
      wanted,
      inPlace.map((name) => [[name], undefined]),
    );
    const unwritten = new Set(inPlace);
    const header = sound.restore(
      spliceFields(syntax, source, others, { eol, parsed }).header,
      ({ name, isTable }, old) => {
        if (name === undefined || !mended.has(name)) return old;
        if (isTable) return '';
        const value = unwritten.delete(name) ? getOwn(wanted, name) : undefined;
        return mendedLines(old, value === undefined ? undefined : syntax.spellField(name, value));
      },
    );
    if (sameValue(new Header({ open: syntax.fence, header }).fields, wanted)) return { header };
    throw usage(`the header cannot be patched around its fault; edit the whole document: ${this.fault?.message}`, {
      details: this.fault?.details,
    });
  }

  /** The source with parts of its text values replaced, and no other byte changed. An alias follows its anchor. */
  withReplacedTexts(replacementsIn: (text: string, path: Path) => Replacement[], eol: string): string {
    const header = replaceInTexts(this.syntax, this.source, this.parsed, replacementsIn, eol);
    return this.sound?.restore(header) ?? header;
  }
}
