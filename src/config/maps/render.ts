import { dirname, resolve } from 'node:path';
import type { Definitions } from '../providers/definitions.ts';
import { formatPlace, type Diagnostic } from '../../base/diagnostic.ts';
import { displayPath, isInside, readText } from '../files/read.ts';
import { findProvider } from '../providers/providers.ts';
import type { Report } from '../model/report.ts';
import { renderTemplate, type TemplateRequest } from '../../jinja/render.ts';
import { replaceKeys } from '../yaml/merge.ts';
import { parseYaml, plainSource, type YamlSource } from '../yaml/parse.ts';
import { stringOf, toObject, toPlain } from '../yaml/tree.ts';

const RENDERERS = /^(jinja\|)?(yaml|json)$|^(yaml|json)_jinja$/;
const SALT_DEFAULTS = {
  keysize: 4096,
  script: 'bootstrap-salt',
  deploy: true,
  enable_hard_maps: false,
  cachedir: '/var/cache/salt/cloud',
  pki_dir: '/etc/salt/pki/master',
  sock_dir: '/var/run/salt/master',
  timeout: 5,
  hash_type: 'sha256',
};

export const SALT_URL_ADVICE =
  "cloudctl does not read from a Salt master's file server. Give the file's path, as in /srv/salt/NAME.";

/** What a template has to work with, beyond its own text. */
export interface TemplateAccess extends Pick<TemplateRequest, 'variables' | 'load' | 'limits'> {
  /** Adds why something was out of reach. */
  explain(diagnostic: Diagnostic): Diagnostic;
}

/** Renders one file of a map. `findAccess` is called only if the file is a template. */
export function renderMap(
  definitions: Definitions,
  { file, text }: { file: string; text: string },
  findAccess: () => TemplateAccess,
  report: Report,
): YamlSource | undefined {
  const { master, main } = definitions.sources;
  const configured = main.root.entries.get('renderer') ?? master.root.entries.get('renderer');
  const firstLine = /^#!(?!\/)(.*)/.exec(text)?.[1];
  const renderer = (firstLine ?? stringOf(configured) ?? 'jinja|yaml').replace(/\s/g, '');
  if (!RENDERERS.test(renderer)) {
    const at = firstLine === undefined ? configured?.at : { file, line: 1, column: 1 };
    report.error(
      at,
      'Unsupported renderer',
      `Maps are rendered by "jinja|yaml" or "yaml", not "${renderer}".`,
    );
    return undefined;
  }
  if (!renderer.includes('jinja') || !/\{[{%#]/.test(text)) return plainSource(file, text);

  const reach = findAccess();
  const rendering = renderTemplate({
    file,
    source: text,
    variables: { ...reach.variables, saltenv: 'base', grains: {}, pillar: {}, salt: {} },
    load: reach.load,
    limits: reach.limits,
    parseYaml: parseImportedYaml,
  });
  if (!('diagnostic' in rendering)) return rendering;
  report.include([reach.explain(rendering.diagnostic)]);
  return undefined;
}

/** An operator's own map gets `opts`, and the files beside it and in the configuration directory. */
export function fullAccess(
  definitions: Definitions,
  mapDirectory: string,
  onRead: (path: string, text: string) => void,
): TemplateAccess {
  const { cwd, sources } = definitions;
  const roots = [mapDirectory, sources.directory];
  let refusal = '';

  function load(name: string, from: string): { file: string; source: string } | undefined {
    refusal = name.startsWith('salt://') ? ` ${SALT_URL_ADVICE}` : '';
    for (const base of [dirname(resolve(cwd, from)), ...roots]) {
      const path = resolve(base, name);
      if (!roots.some((root) => isInside(root, path))) {
        refusal =
          " A template may read only under its map's folder and the configuration directory.";
        continue;
      }
      const source = readText(path);
      if (typeof source === 'string') {
        refusal = '';
        onRead(path, source);
        return { file: displayPath(cwd, path), source };
      }
      if (source.isMissing) continue;
      refusal = ` Cannot read ${displayPath(cwd, path)}: ${source.problem}.`;
      break;
    }
    return undefined;
  }

  const explain = (diagnostic: Diagnostic): Diagnostic => ({
    ...diagnostic,
    detail: diagnostic.detail + refusal,
  });
  return { variables: { opts: saltOptions(definitions) }, load, explain };
}

function parseImportedYaml(source: string, file: string): unknown {
  const {
    root,
    faults: [fault],
  } = parseYaml(plainSource(file, source));
  if (fault) throw new Error(`${fault.at ? formatPlace(fault.at) : file}: ${fault.detail}`);
  return root ? toPlain(root) : null;
}

/** salt-cloud's `opts`: the global options, with `providers` and `profiles`. */
function saltOptions({ sources, providers, profiles }: Definitions): Record<string, unknown> {
  const aliases = new Map<string, Map<string, unknown>>();
  for (const { name, driver, settings } of providers) {
    if (!driver) continue;
    aliases.set(name, (aliases.get(name) ?? new Map()).set(driver, toObject(settings)));
  }
  const profileEntries = [...profiles].map(([name, { settings }]) => {
    const entry = findProvider(providers, stringOf(settings.entries.get('provider')) ?? '');
    const provider = entry && { provider: `${entry.name}:${entry.driver}` };
    return [name, { ...toObject(settings), ...provider, profile: name }] as const;
  });
  return {
    ...SALT_DEFAULTS,
    ...toObject(replaceKeys(sources.master.root, sources.main.root)),
    config_dir: sources.directory,
    providers: Object.fromEntries(
      [...aliases].map(([alias, drivers]) => [alias, Object.fromEntries(drivers)]),
    ),
    profiles: Object.fromEntries(profileEntries),
  };
}
