import { describe, expect, test } from 'vitest';
import { render } from './support.ts';

/** Each visible line of the text, followed by where it came from. */
function traced(lines, files) {
  const { text, placeOf } = render(lines.join('\n'), { files });
  return text.split('\n').flatMap((content, index) => {
    const { file, line } = placeOf(index + 1);
    return content.trim() ? [`${content.trim()} ${file}:${line}`] : [];
  });
}

describe('a rendered line is traced to its template line', () => {
  test('in text without Jinja, which is left as it is', () => {
    const { text, placeOf } = render('a: {b: 1}\r\nc: 2\r\n');
    expect(text).toBe('a: {b: 1}\r\nc: 2\r\n');
    expect(placeOf(2)).toEqual({ file: 'map.yml', line: 2 });
  });

  test('through comments, loops, whitespace control and CRLF', () => {
    const lines = [
      '{# a\r',
      '#}web:\r',
      '{%- for n in [1, 2] %}\r',
      '  - w{{ n }}\r',
      '{% endfor -%}\r',
      '',
      'db:',
    ];
    expect(traced(lines)).toEqual([
      'web: map.yml:2',
      '- w1 map.yml:4',
      '- w2 map.yml:4',
      'db: map.yml:7',
    ]);
  });

  test.each(['', '|indent(2)', '|trim'])(
    'through a macro of another file, printed with "%s"',
    (filter) => {
      const files = { lib: '\n{% macro vm(n) %}\n- {{ n }}:\n    size: x\n{% endmacro %}' };
      const lines = ["{% from 'lib' import vm %}", `  {{ vm('a')${filter} }}`, 'end'];
      expect(traced(lines, files)).toEqual(['- a: lib:3', 'size: x lib:4', 'end map.yml:3']);
    },
  );

  test('through includes and filter blocks', () => {
    const lines = ['{% filter indent(2) %}', 'a', "{% include 'part' %}", '{% endfilter %}', 'd'];
    expect(traced(lines, { part: 'b\nc\n' })).toEqual([
      'a map.yml:2',
      'b part:1',
      'c part:2',
      'd map.yml:5',
    ]);
  });

  test('through a value of several lines', () => {
    expect(traced(['', "{{ 'a\\nb' }}", 'c'])).toEqual([
      'a map.yml:2',
      'b map.yml:2',
      'c map.yml:3',
    ]);
  });
});

describe('a fault has a place, a cause and a way forward', () => {
  const files = {
    lib: '{% macro m() %}\n{{ 1 // 0 }}{% endmacro %}',
    bad: 'a: [',
    open: '\n{% if 1 %}',
  };

  test.each([
    [
      '{% set count = 1 %}\n  {{ cuont }}',
      'map.yml:2:6',
      'Undefined variable',
      'Did you mean "count"?',
    ],
    [
      '{% set l = [\n1,\nzone] %}\n{{ l }}',
      'map.yml:3:1',
      'Undefined variable',
      '"zone" is not defined',
    ],
    ["{{ {'size': 1}.sizes }}", 'map.yml:1:16', 'Undefined value', 'Did you mean "size"?'],
    ['{{ [1][3] }}', 'map.yml:1:8', 'Undefined value', 'no item 3 in a list of length 1'],
    ['{{ []|lenght }}', 'map.yml:1:7', 'Unknown filter', 'Did you mean "length"?'],
    ['{{ 1 is defind }}', 'map.yml:1:9', 'Unknown test', 'Did you mean "defined"?'],
    ["{{ salt['cmd.run']('ls') }}", 'map.yml:1:9', 'Salt functions are not available', '"cmd.run"'],
    [
      "{{ salt.pillar.get('a') }}",
      'map.yml:1:9',
      'Salt functions are not available',
      'import_yaml',
    ],
    ["{{ 'web' + 1 }}", 'map.yml:1:10', 'Invalid operation in template', 'Join text with ~'],
    ["{{ {'values': 1}.values }}", 'map.yml:1:1', 'Invalid operation in template', "['values']"],
    ["{{ 'a'|regex_replace('(?=a)', '') }}", 'map.yml:1:8', 'Invalid operation in template', 'RE2'],
    ["{{ raise('Too few') }}", 'map.yml:1:4', 'Template raised an error', 'Too few'],
    ['\n{% for a in b %}\n', 'map.yml:2:1', 'Invalid template syntax', 'Add {% endfor %}'],
    ['{% for a in b %}\n{% endif %}', 'map.yml:2:1', 'Invalid template syntax', '"for" of line 1'],
    ['echo ${#list}', 'map.yml:1:7', 'Invalid template syntax', '{% raw %}'],
    ["{% extends 'a' %}", 'map.yml:1:1', 'Invalid template syntax', 'Use include or a macro'],
    ["{% include 'open' %}", 'open:2:1', 'Invalid template syntax', 'Add {% endif %}'],
    ["{% import 'lib' as l %}{{ l.m() }}", 'lib:2:6', 'Invalid operation in template', 'by zero'],
    ["\n{% include 'absent' %}", 'map.yml:2:1', 'File not found', '"absent"'],
    ["{% import_yaml 'bad' as b %}", 'map.yml:1:1', 'Invalid data in template', 'from bad'],
  ])('%j', (source, place, summary, detail) => {
    const { at, ...diagnostic } = render(source, { files }).diagnostic;
    expect(`${at.file}:${at.line}:${at.column}`).toBe(place);
    expect(diagnostic).toEqual({
      severity: 'error',
      summary,
      detail: expect.stringContaining(detail),
    });
  });
});
