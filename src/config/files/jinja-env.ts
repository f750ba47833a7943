/** Salt's `jinja_env` and its older spellings. `jinja_sls_env` is for states, and never reaches a map. */
import { formatPlace, type Place } from '../../base/diagnostic.ts';
import type { Whitespace } from '../../jinja/syntax/lexer.ts';
import { isOn, optionOf } from './salt-options.ts';
import type { Sources } from './sources.ts';
import { stringOf, type Node } from '../yaml/tree.ts';

/** Each kind of tag, with its usual start and end. */
const DELIMITERS = [
  ['block', '{%', '%}'],
  ['variable', '{{', '}}'],
  ['comment', '{#', '#}'],
] as const;

export interface JinjaEnv {
  whitespace: Whitespace;
  /** Finds the first place at which an option that cloudctl lacks would change how a file reads. */
  findUnsupported: (file: string, text: string) => { at: Place; detail: string } | undefined;
}

/** An option that cloudctl lacks, and a test for the lines on which it has an effect. */
interface Unsupported {
  name: string;
  at: Place;
  affects: (line: string) => boolean;
}

export function readJinjaEnv(sources: Sources): JinjaEnv {
  const written = optionOf(sources, 'jinja_env');
  const entries = written?.kind === 'mapping' ? [...written.entries] : [];
  const options = new Map(entries.map(([name, node]) => [name.toLowerCase(), node]));
  const isSet = (name: string) =>
    isOn(options.get(name)) || isOn(optionOf(sources, `jinja_${name}`));
  const unsupported = listUnsupported(options);
  return {
    whitespace: {
      trimBlocks: isSet('trim_blocks'),
      lstripBlocks: isSet('lstrip_blocks'),
      keepTrailingNewline: isOn(options.get('keep_trailing_newline')),
    },
    findUnsupported(file, text) {
      for (const { name, at, affects } of unsupported) {
        const index = text.split('\n').findIndex(affects);
        if (index < 0) continue;
        const detail = `"${name}" at ${formatPlace(at)} makes Salt read this line otherwise, and cloudctl does not have that option. Write the map in Jinja's usual syntax, and give the main cloud file a "jinja_env" without the option.`;
        return { at: { file, line: index + 1, column: 1 }, detail };
      }
      return undefined;
    },
  };
}

function listUnsupported(options: ReadonlyMap<string, Node>): Unsupported[] {
  const found: Unsupported[] = [];
  function check(name: string, usual: string, affects: (line: string, value: string) => boolean) {
    const node = options.get(name);
    const value = stringOf(node);
    if (!node || !value || value === usual) return;
    found.push({ name, at: node.at, affects: (line) => affects(line, value) });
  }
  for (const [tag, start, end] of DELIMITERS) {
    check(`${tag}_start_string`, start, (line, own) => line.includes(own) || line.includes(start));
    check(`${tag}_end_string`, end, (line) => line.includes(start));
  }
  check('line_statement_prefix', '', (line, prefix) => line.trimStart().startsWith(prefix));
  check('line_comment_prefix', '', (line, prefix) => line.includes(prefix));
  // YAML reads every kind of line ending alike, so the option shows only through Jinja's own values.
  check('newline_sequence', '\n', (line) => /\{[{%]/.test(line));
  return found;
}
