/** The package's version, filled in by the build. */
declare const SHEAF_VERSION: string;

declare module 'markdown-it-footnote' {
  import type { MarkdownIt } from 'markdown-it';
  export default function footnote(markdown: MarkdownIt): void;
}

declare module 'proxy-from-env' {
  /** Empty where the URL is to be reached directly. */
  export function getProxyForUrl(url: string): string;
}
