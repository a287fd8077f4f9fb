import { FilterXSS } from 'xss';
import { lazily } from '../../base/waiting.js';
import { addressesIn } from './html-links.js';
import { blockReader, unescapeDestination } from './parser.js';

const words = (text: string) => text.split(' ');

/** With no `style` or `class`, stored HTML cannot pass for a part of the page that shows it. */
const ANY_ELEMENT = words('align dir lang title');
const PLAIN_ELEMENTS = words(
  'abbr b bdo blockquote br caption center cite code dd del dfn div dl dt em figcaption figure h1 h2 h3 h4 h5 h6 hr i ins kbd li ' +
    'mark p picture pre q rp rt ruby s samp small span strike strong sub summary sup table tbody tfoot thead tr tt u ul var wbr',
);
const OWN_ATTRIBUTES = {
  a: words('href name id'),
  details: words('open'),
  img: words('src alt width height'),
  ol: words('start type reversed'),
  source: words('srcset media type sizes width height'),
  td: words('colspan rowspan valign width'),
  th: words('colspan rowspan valign width scope'),
  time: words('datetime'),
};
const SAFE_SCHEMES = words('http https mailto tel');

function isSafeAddress(address: string): boolean {
  const scheme = /^([^/?#:]*):/.exec(address)?.[1];
  return scheme === undefined || SAFE_SCHEMES.includes(scheme.trim().toLowerCase());
}

/** Empty for an address that could run script. Any other value is escaped whole, so that a browser reads what was checked. */
function safeAttrValue(_element: string, name: string, written: string): string {
  const value = unescapeDestination('html', written);
  const isSafe = addressesIn(name, value).every((address) => isSafeAddress(address.written));
  return isSafe ? blockReader().utils.escapeHtml(value) : '';
}

const filter = lazily(() => {
  const own = [...PLAIN_ELEMENTS.map((name): [string, string[]] => [name, []]), ...Object.entries(OWN_ATTRIBUTES)];
  const allowList = Object.fromEntries(own.map(([name, attributes]) => [name, [...ANY_ELEMENT, ...attributes]]));
  return new FilterXSS({ allowList, safeAttrValue, css: false });
});

/** Raw HTML without its comments, and with only what is harmless. Other elements are shown as text. */
export function safeHtml(html: string): string {
  return filter().process(html);
}
