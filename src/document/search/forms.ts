import { stem } from 'porter2';
import { memoised } from '../../base/collections.js';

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
  /** For an index that cannot list its words. Most of these are no real words. */
  all(): string[];
}

/** What can follow the stem of an English word: one of the first, and then one of the second. Either may be empty. */
const DERIVATIONS =
  ' er or ator ent ant ment ement anc enc ion ation ional ational at icat iz aliz izat alizat al ical ic ism alism iv ativ abl eabl ibl il ful eful iful ous eous ious it alit icalit abilit ibilit ilit icit ivit i l';
const INFLECTIONS = ' e s es ed ing ings edly ingly ly ely y ies ied ying ness eness nesses er ers ion ions ally';

function englishForms(word: string): Forms | undefined {
  const root = stem(word);
  // The stemmer may have put back an `e`, turned `y` into `i`, or made `possibl` of `possibility`.
  const core = root.length > 2 ? root.replace(/[ei]$|(?<=b)l$/, '') : root;
  if (!word.startsWith(core)) return undefined;
  const isForm = (form: string) => stem(form) === root;
  const all = () => {
    const endings = DERIVATIONS.split(' ').flatMap((first) => INFLECTIONS.split(' ').map((second) => first + second));
    const bases = [...new Set([core, root, root + root.slice(-1)])];
    return [...new Set([word, ...bases.flatMap((base) => endings.map((ending) => base + ending).filter(isForm))])];
  };
  return { core, startWithCore: true, includes: memoised(String, isForm), all };
}

/** The Arabic article: alone, after "and", "with", "like" and "so", and fused with "for". */
const ARTICLES = ['وال', 'بال', 'كال', 'فال', 'ال', 'لل'];

function arabicForms(word: string): Forms {
  const article = ARTICLES.find((each) => word.startsWith(each) && word.length >= each.length + 2) ?? '';
  const bare = word.slice(article.length);
  const forms = [bare, ...ARTICLES.map((each) => each + bare)];
  return { core: bare, startWithCore: false, includes: (form) => forms.includes(form), all: () => forms };
}

export function formsOf(word: string): Forms | undefined {
  if (/^[a-z]{3,40}$/.test(word)) return englishForms(word);
  return /^[\u0621-\u064a]{2}/.test(word) ? arabicForms(word) : undefined;
}
