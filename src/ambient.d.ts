/** The package's version, filled in by the build. */
declare const SHEAF_VERSION: string;

declare module 'markdown-it-footnote' {
  import type { MarkdownIt } from 'markdown-it';
  export default function footnote(markdown: MarkdownIt): void;
}
