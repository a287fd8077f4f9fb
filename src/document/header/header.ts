import { type SheafError, usage } from '../../base/errors.js';
import { SoundPart } from './faults.js';
import { type Fields, getOwn, mapTexts, type Path, sameValue, withValues } from './fields.js';
import { isToml, type Sections } from './sections.js';
import { spliceFields } from './splice.js';
import {
  isSyntaxFault,
  type ParsedHeader,
  type Replacement,
  type Span,
  type Syntax,
  withReplacements,
} from './syntax.js';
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
    const header = sound.restore(spliceFields(syntax, source, others, { eol, parsed }).header, ({ name }) => {
      if (name === undefined || !mended.has(name)) return undefined;
      const value = unwritten.delete(name) ? getOwn(wanted, name) : undefined;
      return value === undefined ? '' : syntax.spellField(name, value) + eol;
    });
    if (sameValue(new Header({ open: syntax.fence, header }).fields, wanted)) return { header };
    throw usage(`the header cannot be patched around its fault; edit the whole document: ${this.fault?.message}`, {
      details: this.fault?.details,
    });
  }

  /** The source with parts of its text values replaced. However a text is folded or quoted, that stays where it can. */
  withReplacedTexts(replacementsIn: (text: string, path: Path) => Replacement[], eol: string): string {
    const { syntax, source, parsed, sound } = this;
    const spans = new Map(parsed.texts().map((span) => [JSON.stringify(span.path), span]));
    const preferred: Replacement[] = [];
    const wanted = mapTexts(parsed.fields, (text, path) => {
      const replacements = replacementsIn(text, path);
      const span = spans.get(JSON.stringify(path));
      if (span) preferred.push(...placedIn(source, span, text, replacements));
      return withReplacements(text, replacements);
    });
    const { header } = spliceFields(syntax, source, wanted, { eol, parsed, preferred });
    return sound?.restore(header) ?? header;
  }
}

/** Finds the replaced parts of a text in its source, where quotes and line breaks have shifted them. */
function placedIn(source: string, span: Span, text: string, replacements: readonly Replacement[]): Replacement[] {
  let inText = 0;
  let inSource = span.start;
  return replacements.flatMap(({ start, end, text: replacement }) => {
    const part = text.slice(start, end);
    // The same words may also stand earlier in the text, where they are to stay.
    for (let skipped = text.slice(inText, start).split(part).length; skipped > 0 && inSource <= span.end; skipped--) {
      const found = source.indexOf(part, inSource);
      inSource = found < 0 ? Infinity : found + part.length;
    }
    inText = end;
    return inSource <= span.end ? { start: inSource - part.length, end: inSource, text: replacement } : [];
  });
}
