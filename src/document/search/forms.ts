import { stem } from 'porter2';
import { memoised } from '../../base/collections.js';
import { lazily } from '../../base/waiting.js';

/**
 * The other forms of a word. The indexes hold words as they were written, and a query asks for every form, so that
 * neither a write nor an exact search pays for them.
 */
export interface Forms {
  /** Text that every form has. */
  core: string;
  /** Whether they all start with it. */
  startWithCore: boolean;
  includes(word: string): boolean;
  /** Most of these are no real words. */
  all(): string[];
}

const words = (text: string) => text.split(' ');

/** What can follow the stem of an English word. The stemmer decides which of them make a form of a given one. */
const ENDINGS = lazily(() => {
  const verbs = words(' at iz aliz').flatMap((verb) =>
    words('e es ed ing ings er ers ion ions ation ations ional ational').map((ending) => verb + ending),
  );
  const nouns = words(' ator al ical ance ence ant ent ment ement ic ism alism ive ative able ible ful ile').flatMap(
    (noun) => [noun, `${noun}s`, `${noun}ly`, `${noun}ness`],
  );
  const inY = words(' it alit icalit abilit ibilit ilit icit ivit anc enc').flatMap((noun) => [
    `${noun}y`,
    `${noun}ies`,
  ]);
  const others = words(
    'i ie ied ying ily iness iful ious ication ications ely eness eful edly ingly ably ibly ately ionally ationally ous ously ousness nesses le les ly',
  );
  return new Set([...verbs, ...nouns, ...inY, ...others]);
});

function englishForms(word: string): Forms {
  const root = stem(word);
  // The stemmer may have put back an `e`, turned `y` into `i`, or made `possibl` of `possibility`.
  const core = root.length > 2 ? root.replace(/[ei]$|(?<=b)l$/, '') : root;
  const bases = [...new Set([core, root, root + root.slice(-1)])];
  const hasKnownEnding = (form: string) =>
    bases.some((base) => form.startsWith(base) && ENDINGS().has(form.slice(base.length)));
  const includes = memoised(String, (form: string) => form === word || (stem(form) === root && hasKnownEnding(form)));
  if (!word.startsWith(core)) return formsAmong([word]);
  return {
    core,
    startWithCore: true,
    includes,
    all: () =>
      [...new Set([word, ...bases.flatMap((base) => [...ENDINGS()].map((ending) => base + ending))])].filter(includes),
  };
}

/** The Arabic article: alone, after "and", "with", "like" and "so", and fused with "for". */
const ARTICLES = ['وال', 'بال', 'كال', 'فال', 'ال', 'لل'];

function arabicForms(word: string): Forms {
  const article = ARTICLES.find((each) => word.startsWith(each) && word.length >= each.length + 2) ?? '';
  const bare = word.slice(article.length);
  return formsAmong([bare, ...ARTICLES.map((each) => each + bare)]);
}

/** The first is a part of all the others. */
function formsAmong(forms: string[]): Forms {
  return { core: forms[0] ?? '', startWithCore: false, includes: (form) => forms.includes(form), all: () => forms };
}

export function formsOf(word: string): Forms | undefined {
  if (/^[a-z]{3,40}$/.test(word)) return englishForms(word);
  return /^[\u0621-\u064a]{2}/.test(word) ? arabicForms(word) : undefined;
}
