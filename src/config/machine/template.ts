import { renderTemplate } from '../../jinja/render.ts';
import { readJinjaEnv } from '../files/jinja-env.ts';
import type { RecordReader } from '../keys/reader.ts';
import type { Definitions } from '../providers/definitions.ts';
import { parseYaml, plainSource } from '../yaml/parse.ts';
import { EMPTY, toObject, toPlain, type Mapping } from '../yaml/tree.ts';

interface TemplatedMachine {
  reader: RecordReader;
  record: Mapping;
  profile: string;
  entry?: Mapping;
}

/** Renders the text that `key` gives. As in salt-cloud, `opts` has the machine's keys over the main file's. */
export function renderSetting(
  { sources, profiles }: Definitions,
  { reader, record, profile, entry }: TemplatedMachine,
  key: string,
  source: string,
): string | undefined {
  const { whitespace, findUnsupported } = readJinjaEnv(sources);
  const layers = [sources.main.root, profiles.get(profile)?.settings, entry, record];
  const opts = Object.fromEntries([
    ['config_dir', sources.directory],
    ...layers.flatMap((layer) => Object.entries(toObject(layer ?? EMPTY))),
  ]);
  const variables = { opts, saltenv: 'base', grains: {}, pillar: {}, salt: {} };
  const unsupported = findUnsupported(key, source);
  const rendering = unsupported
    ? { diagnostic: unsupported }
    : renderTemplate({ file: key, source, variables, whitespace, parseYaml: parsePlain });
  if ('text' in rendering) return rendering.text;

  const { at, detail } = rendering.diagnostic;
  const line = at?.file === key ? ` at its line ${at.line}` : '';
  reader.error(key, 'Template error', `"${key}" cannot be rendered${line}. ${detail}`);
  return undefined;
}

function parsePlain(source: string, file: string): unknown {
  const { root, faults } = parseYaml(plainSource(file, source));
  if (faults[0]) throw new Error(faults[0].detail);
  return root ? toPlain(root) : null;
}
