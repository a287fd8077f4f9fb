import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDocument } from 'yaml';
import { parseText } from '../support/documents.js';
import { composeDocument, patchDocument } from '../../src/document/patch.ts';
import { anyText, anyValue, fieldName, savedDocument } from './saved-documents.js';

const patchText = (text, patch) => patchDocument(text, patch).text;
const SETTINGS = { seed: 20310409, numRuns: Number(process.env.SHEAF_TEST_RUNS ?? 500) };
const check = (...parts) => fc.assert(fc.property(...parts), SETTINGS);

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const own = (map, name) => (isMap(map) && Object.hasOwn(map, name) ? map[name] : undefined);

function assigned(fields, [name, ...rest], value) {
  const inner = rest.length > 0 ? assigned(own(fields, name) ?? {}, rest, value) : value;
  return Object.fromEntries(
    [...new Map([...Object.entries(fields), [name, inner]])].filter(([, v]) => v !== undefined),
  );
}

/** Every path that exists, and under each map or empty value one that does not. */
function pathsIn(fields, fresh) {
  const below = ([name, value]) =>
    (isMap(value) || value === null ? pathsIn(value ?? {}, fresh) : []).map((path) => [name, ...path]);
  const unused = own(fields, fresh) === undefined ? [[fresh]] : [];
  return [...Object.keys(fields).map((name) => [name]), ...Object.entries(fields).flatMap(below), ...unused];
}

/** The patched text means `fields`, and all but the text of the top-level fields that are `named` is as it was. */
function expectOnlyChanged(document, patched, named, fields) {
  const parsed = parseText(patched);
  expect(parsed.fields).toEqual(fields);
  expect(parsed.body).toBe(document.body);
  expect(parsed.bom + parsed.open).toBe(document.open);
  expect(parsed.close).toBe(document.close);
  expect(parseDocument(parsed.header, { logLevel: 'error', uniqueKeys: false }).errors).toEqual([]);
  expect(patched).not.toMatch(document.eol === '\n' ? /\r/ : /(?<!\r)\n/);
  let from = 0;
  for (const { name, above, text } of document.pairs) {
    for (const part of [above.trim(), ...(named.includes(name) ? [] : text.split(/(?<=\n)\r?\n/))]) {
      expect(patched.slice(from)).toContain(part);
      from = patched.indexOf(part, from) + part.length;
    }
  }
}

const commentsIn = (text) => text.match(/# c\d+/g) ?? [];

test('a document reads as what its author meant, and an empty patch gives the same text', () => {
  check(savedDocument, ({ text, fields, body }) => {
    expect(parseText(text).fields).toEqual(fields);
    expect(parseText(text).body).toBe(body);
    expect(patchText(text, {})).toBe(text);
  });
});

test('setting a field, at any depth, changes that field alone', () => {
  check(savedDocument, fc.nat(), fieldName, anyValue, (document, choice, fresh, value) => {
    const paths = pathsIn(document.fields, fresh);
    const path = paths[choice % paths.length];
    const patched = patchText(document.text, { fields: [[path.join('.'), value]] });
    expectOnlyChanged(document, patched, [path[0]], assigned(document.fields, path, value));
    const old = path.reduce(own, document.fields);
    if (typeof old !== 'object' || old === null) expect(commentsIn(patched)).toEqual(commentsIn(document.text));
  });
});

test('removing a field, at any depth, changes that field alone', () => {
  check(savedDocument, fc.nat(), (document, choice) => {
    const paths = pathsIn(document.fields, 'absent');
    const path = paths[choice % paths.length];
    const patched = patchText(document.text, { fields: [[path.join('.'), undefined]] });
    if (path.at(-1) === 'absent') expect(patched).toBe(document.text);
    else expectOnlyChanged(document, patched, [path[0]], assigned(document.fields, path, undefined));
  });
});

test('many fields change in one patch', () => {
  const changes = fc.array(fc.tuple(fieldName, fc.option(anyValue, { nil: undefined, freq: 2 })), { maxLength: 8 });
  check(savedDocument, changes, (document, fields) => {
    const expected = fields.reduce((all, [name, value]) => assigned(all, [name], value), document.fields);
    const named = fields.map(([name]) => name);
    expectOnlyChanged(document, patchText(document.text, { fields }), named, expected);
  });
});

test('adding a tag removes no character of the list', () => {
  const withList = savedDocument.filter(({ fields }) => typeof fields.tags !== 'string');
  check(withList, anyText, (document, text) => {
    const tag = `${text}!`;
    const patched = patchText(document.text, { addTags: [tag] });
    const tags = [...[document.fields.tags ?? []].flat(), tag];
    expectOnlyChanged(document, patched, ['tags'], { ...document.fields, tags });
    expect(commentsIn(patched)).toEqual(commentsIn(document.text));
    if (!Array.isArray(document.fields.tags)) return;
    let matched = 0;
    for (let at = 0; at < patched.length; at++) if (patched[at] === document.text[matched]) matched++;
    expect(matched).toBe(document.text.length);
  });
});

test('tags are removed, reordered and added in any mix', () => {
  const withList = savedDocument.filter(({ fields }) => Array.isArray(fields.tags));
  check(withList, fc.array(fc.oneof(fc.nat(3), anyText), { maxLength: 5 }), (document, picks) => {
    const old = document.fields.tags;
    const tags = picks.map((pick) => (typeof pick === 'string' ? pick : (old[pick] ?? null)));
    const replaced = patchText(document.text, { fields: [['tags', tags]] });
    expectOnlyChanged(document, replaced, ['tags'], { ...document.fields, tags });
    const removeTags = tags.filter((tag) => old.includes(tag) && typeof tag === 'string');
    const kept = old.filter((tag) => !removeTags.includes(tag));
    expectOnlyChanged(document, patchText(document.text, { removeTags }), ['tags'], {
      ...document.fields,
      tags: kept,
    });
  });
});

test('appending keeps every byte, and starts a line with the line ending of the document', () => {
  check(savedDocument, ({ text, eol }) => {
    expect(patchText(text, { append: 'a\nb\r\n' })).toBe(`${text}${text.endsWith('\n') ? '' : eol}a${eol}b${eol}`);
  });
});

test('a new document reads back as the values and the body that it was made from', () => {
  check(fieldName, anyValue, anyText, (name, value, body) => {
    const parsed = parseText(composeDocument([[name, value]], body));
    expect(parsed.fields).toEqual(Object.fromEntries([[name, value]]));
    expect(parsed.body).toBe(body);
  });
});
