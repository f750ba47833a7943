import { load, YAML11_SCHEMA } from 'js-yaml';
import { renderTemplate } from '../../src/jinja/render.ts';

export function render(source, { files, variables = {}, limits } = {}) {
  const known = new Map(Object.entries(files ?? {}));
  return renderTemplate({
    file: 'map.yml',
    source,
    variables,
    limits,
    parseYaml: (text) => load(text, { schema: YAML11_SCHEMA }),
    load: files && ((file) => (known.has(file) ? { file, source: known.get(file) } : undefined)),
  });
}

/** The text, or null for a template that is refused. */
export const textOf = (source, options) => render(source, options).text ?? null;
