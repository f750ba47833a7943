/** Takes one file of a map through Salt's pipe of renderers. */
import type { Diagnostic, Place } from '../../base/diagnostic.ts';
import { TemplateError } from '../../jinja/core/errors.ts';
import { isTemplate, renderTemplate, type TemplateRequest } from '../../jinja/render.ts';
import { isOn, optionOf, textsOf } from '../files/salt-options.ts';
import type { Sources } from '../files/sources.ts';
import type { Report } from '../model/report.ts';
import type { Definitions } from '../providers/definitions.ts';
import { findCiphertext, NO_GPG } from '../yaml/ciphertext.ts';
import { plainSource, type YamlSource } from '../yaml/parse.ts';
import { stringOf } from '../yaml/tree.ts';
import { Imports } from './imports.ts';
import { readJinjaEnv } from '../files/jinja-env.ts';
import { parseImportedYaml, saltOptions } from './variables.ts';

const PIPES = /^(gpg\|)?(jinja\|)?(gpg\|)?(yaml|json)(\|gpg)?$/;
const OPTIONS = /\b(?:jinja_env|jinja_l?(?:trim|strip)_blocks|renderer\w*|file_roots)\b/;
const UNSUPPORTED_OPTION = 'Unsupported option';

export const SALT_URL_ADVICE =
  "cloudctl does not read from a Salt master's file server. Give the file's path, as in /srv/salt/NAME.";

/** What a template has to work with, beyond its own text. */
export interface TemplateAccess extends Pick<TemplateRequest, 'variables' | 'load' | 'limits'> {
  /** Adds why something was out of reach. */
  explain: (diagnostic: Diagnostic) => Diagnostic;
}

export interface RenderedMap extends YamlSource {
  /** Salt would decrypt some of the values. */
  hasCiphertext?: boolean;
}

interface MapFile {
  file: string;
  text: string;
}

/** Renders one file of a map. `findAccess` is called only if the file is a template. */
export function renderMap(
  { sources }: Definitions,
  map: MapFile,
  findAccess: () => TemplateAccess,
  report: Report,
): RenderedMap | undefined {
  const pipe = readPipe(sources, map, report);
  if (!pipe) return undefined;
  const plain = plainSource(map.file, map.text);
  const source = pipe.includes('jinja') ? renderJinja(sources, map, findAccess, report) : plain;
  if (!source) return undefined;

  const oldString = isOn(optionOf(sources, 'use_yamlloader_old'))
    ? source.text.search(/\bu['"]/i)
    : -1;
  if (oldString >= 0) {
    const detail = `With "use_yamlloader_old", Salt drops the "u" of u'...', and cloudctl does not. Remove the "u".`;
    report.error(placeAt(source, oldString), UNSUPPORTED_OPTION, detail);
    return undefined;
  }
  if (!pipe.includes('gpg')) return source;

  const encrypted = pipe[0] === 'gpg' ? plain : source;
  const offset = findCiphertext(encrypted.text);
  if (pipe.at(-1) === 'gpg' && pipe.indexOf('gpg') === pipe.length - 1) {
    return { ...source, hasCiphertext: offset >= 0 };
  }
  // Before it is parsed, ciphertext can stand for any part of the map.
  if (offset < 0) return source;
  report.error(placeAt(encrypted, offset), 'Encrypted value', `${NO_GPG}.`);
  return undefined;
}

function placeAt(source: YamlSource, offset: number): Place {
  return { ...source.placeOf(source.text.slice(0, offset).split('\n').length), column: 1 };
}

/** Returns the names of the renderers in order, or undefined after reporting an error. */
function readPipe(sources: Sources, { file, text }: MapFile, report: Report): string[] | undefined {
  const configured = optionOf(sources, 'renderer');
  const firstLine = /^#!(?!\/)(.*)/.exec(text)?.[1];
  const written = (firstLine ?? stringOf(configured) ?? 'jinja|yaml').replace(/\s/g, '');
  const allowed = textsOf(optionOf(sources, 'renderer_whitelist'));
  const barred = textsOf(optionOf(sources, 'renderer_blacklist'));
  const all = written.replace(/^(yaml|json)_jinja$/, 'jinja|$1').split('|');
  const pipe = all.filter(
    (name) => (allowed.length === 0 || allowed.includes(name)) && !barred.includes(name),
  );
  if (PIPES.test(pipe.join('|'))) return pipe;

  const at = firstLine === undefined ? configured?.at : { file, line: 1, column: 1 };
  const detail =
    pipe.length < all.length
      ? `"renderer_whitelist" and "renderer_blacklist" leave only "${pipe.join('|')}" of "${written}". A map needs "yaml".`
      : `Maps are rendered by "jinja|yaml" or "yaml", with or without "gpg", not by "${written}".`;
  report.error(at, 'Unsupported renderer', detail);
  return undefined;
}

function renderJinja(
  sources: Sources,
  { file, text }: MapFile,
  findAccess: () => TemplateAccess,
  report: Report,
): YamlSource | undefined {
  const { whitespace, findUnsupported } = readJinjaEnv(sources);
  const unsupported = findUnsupported(file, text);
  if (unsupported) {
    report.error(unsupported.at, UNSUPPORTED_OPTION, unsupported.detail);
    return undefined;
  }
  if (!isTemplate(text, whitespace)) return plainSource(file, text);

  // A fault in the master's file is otherwise a warning, but this one hides how to read the template.
  const hidden = sources.master.broken.filter((broken) => OPTIONS.test(uncommented(broken.text)));
  for (const { faults } of hidden) report.include(faults);
  if (hidden.length > 0) return undefined;

  const { load, variables, limits, explain } = findAccess();
  const rendering = renderTemplate({
    file,
    source: text,
    variables: { ...variables, saltenv: 'base', grains: {}, pillar: {}, salt: {} },
    load:
      load &&
      ((name, from) => {
        const found = load(name, from);
        const fault = found && findUnsupported(found.file, found.source);
        if (fault) throw new TemplateError(UNSUPPORTED_OPTION, fault.detail, fault.at);
        return found;
      }),
    limits,
    whitespace,
    parseYaml: parseImportedYaml,
  });
  if (!('diagnostic' in rendering)) return rendering;
  const { summary, detail } = rendering.diagnostic;
  const isAllowed = summary.startsWith('Undefined') && isOn(optionOf(sources, 'allow_undefined'));
  const remark = isAllowed ? ' cloudctl does not follow "allow_undefined".' : '';
  report.include([explain({ ...rendering.diagnostic, detail: detail + remark })]);
  return undefined;
}

const uncommented = (text = ''): string => text.replace(/^[ \t]*#.*/gm, '');

/** An operator's own map gets `opts`, and may import files. */
export function fullAccess(
  definitions: Definitions,
  mapDirectory: string,
  onRead: (path: string, text: string) => void,
): TemplateAccess {
  const imports = new Imports(definitions, mapDirectory, onRead);
  return {
    variables: { opts: saltOptions(definitions) },
    load: imports.load,
    explain: (diagnostic) =>
      diagnostic.summary === 'File not found'
        ? { ...diagnostic, detail: `${diagnostic.detail} ${imports.advice}` }
        : diagnostic,
  };
}
