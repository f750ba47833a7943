import { renderTemplate } from '../../jinja/render.ts';
import { readJinjaEnv } from '../files/jinja-env.ts';
import type { RecordReader } from '../keys/reader.ts';
import type { Definitions } from '../providers/definitions.ts';
import { REFUSED } from '../posted/screen.ts';
import { findProvider } from '../providers/providers.ts';
import { parseYaml, plainSource } from '../yaml/parse.ts';
import { EMPTY, toObject, toPlain, type Mapping } from '../yaml/tree.ts';

interface TemplatedMachine {
  reader: RecordReader;
  record: Mapping;
  profile: string;
  entry?: Mapping;
  /** A caller of the daemon has chosen the name and the entry. */
  isPosted?: boolean;
}

/** No shell and no YAML parser takes such a text for anything but one word. */
const PLAIN_WORD = /^[\w.@/-]*$/;

/** Renders the text that `key` gives. As in salt-cloud, `opts` has the machine's keys over the main file's. */
export function renderSetting(
  { sources, providers, profiles }: Definitions,
  { reader, record, profile, entry, isPosted }: TemplatedMachine,
  key: string,
  source: string,
): string | undefined {
  const { whitespace, findUnsupported } = readJinjaEnv(sources);
  const provider = findProvider(providers, reader.string('provider') ?? '');
  const layers = [
    sources.main.root,
    provider?.settings,
    profiles.get(profile)?.settings,
    entry,
    record,
  ];
  const opts = Object.fromEntries([
    ['config_dir', sources.directory],
    ...layers.flatMap((layer) => Object.entries(toObject(layer ?? EMPTY))),
  ]);
  const renderWith = (given: unknown) => {
    const variables = { opts: given, saltenv: 'base', grains: {}, pillar: {}, salt: {} };
    return renderTemplate({ file: key, source, variables, whitespace, parseYaml: parsePlain });
  };
  const unsupported = findUnsupported(key, source);
  const rendering = unsupported ? { diagnostic: unsupported } : renderWith(opts);
  if ('text' in rendering) {
    const posted = isPosted ? textsIn([opts['name'], toObject(entry ?? EMPTY)]) : [];
    const active = new Set(posted.filter((text) => !PLAIN_WORD.test(text)));
    const other = active.size > 0 ? renderWith(without(active, opts)) : rendering;
    if ('text' in other && other.text === rendering.text) return rendering.text;
    const detail = `The template of "${key}" uses text of the request, which could run as a command there. Keep the name and those values to letters, digits and "_.@/-".`;
    reader.error(key, REFUSED, detail);
    return undefined;
  }

  const { at, detail } = rendering.diagnostic;
  const line = at?.file === key ? ` at its line ${at.line}` : '';
  reader.error(key, 'Template error', `"${key}" cannot be rendered${line}. ${detail}`);
  return undefined;
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value ? Object.entries(value).flat().flatMap(textsIn) : [];
}

function without(texts: ReadonlySet<unknown>, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => without(texts, item));
  if (typeof value !== 'object' || !value) return texts.has(value) ? '_' : value;
  return Object.fromEntries(without(texts, Object.entries(value)) as [string, unknown][]);
}

function parsePlain(source: string, file: string): unknown {
  const { root, faults } = parseYaml(plainSource(file, source));
  if (faults[0]) throw new Error(faults[0].detail);
  return root ? toPlain(root) : null;
}
