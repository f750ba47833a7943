import { nested, spend } from '../core/limits.ts';
import { asCount, table, taking } from '../python/arguments.ts';
import { sortedBy } from '../python/compare.ts';
import { repeatText } from '../python/operators.ts';
import { escapeCodePoint, join, replaceEach, repr, str } from '../python/print.ts';
import { Dict, isNumeric, isTruthy, sequenceOf, type Value, wrongType } from '../python/values.ts';

const NON_FINITE: Record<string, { json: string; yaml: string }> = {
  inf: { json: 'Infinity', yaml: '.inf' },
  '-inf': { json: '-Infinity', yaml: '-.inf' },
  nan: { json: 'NaN', yaml: '.nan' },
};

/** Text that YAML reads as that text in any position. Anything else is quoted. */
const PLAIN = /^(?!(?:yes|no|on|off|true|false|null)$)[a-z_/][\w ./@=+-]*$(?<! )/i;

function printAtom(value: Value, format: 'json' | 'yaml'): string {
  if (value === null) return 'null';
  if (!isNumeric(value)) throw wrongType(value, 'a string, a number, a boolean or None');
  const text = repr(value).toLowerCase();
  // YAML 1.1 reads 1e+16 as a string.
  return (
    NON_FINITE[text]?.[format] ?? (format === 'yaml' ? text.replace(/^-?\d(?=e)/, '$&.0') : text)
  );
}

function entriesOf(dict: Dict, sorted: boolean) {
  return sorted ? sortedBy(dict.entries(), ([key]) => key) : dict.entries();
}

function escapeUnit(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function shortEscape(character: string): string | undefined {
  const escaped = JSON.stringify(character).slice(1, -1);
  return /^\\.$/.test(escaped) ? escaped : undefined;
}

interface JsonStyle {
  sorted: boolean;
  indent: Value;
}

function toJson(value: Value, style: JsonStyle, level = 0): string {
  spend(1);
  if (typeof value === 'string') {
    return `"${replaceEach(value, /["\\]|[^ -~]/g, (unit) => shortEscape(unit) ?? escapeUnit(unit))}"`;
  }
  const print = (item: Value) => nested(() => toJson(item, style, level + 1));
  const enclose = (opener: string, parts: string[], closer: string): string => {
    if (style.indent === null || parts.length === 0) return opener + join(parts, ', ') + closer;
    const margin = (depth: number) => `\n${repeatText(' ', asCount(style.indent) * depth)}`;
    const inner = margin(level + 1);
    return opener + inner + join(parts, `,${inner}`) + margin(level) + closer;
  };
  if (value instanceof Dict) {
    const members = entriesOf(value, style.sorted).map(([key, item]) => {
      const name = typeof key === 'string' ? key : printAtom(key, 'json');
      return `${print(name)}: ${print(item)}`;
    });
    return enclose('{', members, '}');
  }
  const items = sequenceOf(value);
  return items ? enclose('[', items.map(print), ']') : printAtom(value, 'json');
}

function doubleQuote(text: string): string {
  const escaped = replaceEach(
    text,
    /["\\]|[^ -~]/gu,
    (character) => shortEscape(character) ?? escapeCodePoint(character),
  );
  return `"${escaped}"`;
}

function singleQuote(text: string): string {
  return `'${replaceEach(text, /'/g, () => "''")}'`;
}

function toFlowYaml(value: Value): string {
  spend(1);
  if (typeof value === 'string') {
    spend(value.length >> 2);
    if (PLAIN.test(value)) return value;
    return /[^ -~]/.test(value) ? doubleQuote(value) : singleQuote(value);
  }
  const print = (item: Value) => nested(() => toFlowYaml(item));
  if (value instanceof Dict) {
    const members = entriesOf(value, true).map(([key, item]) => `${print(key)}: ${print(item)}`);
    return `{${join(members, ', ')}}`;
  }
  const items = sequenceOf(value);
  return items ? `[${join(items.map(print), ', ')}]` : printAtom(value, 'yaml');
}

function isBlock(value: Value): boolean {
  return (value instanceof Dict || sequenceOf(value) !== undefined) && isTruthy(value);
}

/** `newline` includes the margin of this level. */
function toBlockYaml(value: Value, newline = '\n'): string {
  if (!isBlock(value)) return toFlowYaml(value);
  const inner = `${newline}  `;
  const print = (item: Value) => nested(() => toBlockYaml(item, inner));
  const lines =
    value instanceof Dict
      ? entriesOf(value, true).map(
          ([key, item]) => `${toFlowYaml(key)}:${isBlock(item) ? inner : ' '}${print(item)}`,
        )
      : (sequenceOf(value) ?? []).map((item) => `- ${print(item)}`);
  return join(lines, newline);
}

/** Salt's serializing filters. Its `tojson`, unlike Jinja's, keeps the order of keys. */
export const SERIALIZING_FILTERS = table({
  json: taking('sort_keys? indent?', (value, sorted = true, indent = null) =>
    toJson(value, { sorted: isTruthy(sorted), indent }),
  ),
  tojson: taking('indent? sort_keys?', (value, indent = null, sorted = false) =>
    replaceEach(toJson(value, { sorted: isTruthy(sorted), indent }), /[<>&']/g, escapeUnit),
  ),
  yaml: taking('flow_style?', (value, flow = true) =>
    isTruthy(flow) ? toFlowYaml(value) : toBlockYaml(value),
  ),
  yaml_encode: taking('', (value) =>
    typeof value === 'string' ? doubleQuote(value) : toFlowYaml(value),
  ),
  yaml_dquote: taking('', (value) => doubleQuote(str(value))),
  yaml_squote: taking('', (value) => singleQuote(str(value))),
});
