import { load, YAML11_SCHEMA } from 'js-yaml';
import { renderTemplate } from '../../src/jinja/render.ts';
import { runPython } from '../support/python.ts';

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

/** Jinja2 as Salt sets it up. Salt puts back the map's own last newline, which Jinja drops. */
const PEER = `
import json, sys, jinja2
job = json.load(sys.stdin)
environment = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    extensions=['jinja2.ext.do', 'jinja2.ext.loopcontrols'],
    loader=jinja2.DictLoader(job['files']))
def render(source):
    try:
        text = environment.from_string(source).render(json.loads(job['variables']))
    except Exception:
        return None
    return text + '\\n' if source.endswith('\\n') else text
json.dump([render(source) for source in job['sources']], sys.stdout)
`;

export async function textsFromJinja2(sources, { files = {}, variables = {} } = {}) {
  const input = JSON.stringify({ sources, files, variables: JSON.stringify(variables) });
  return JSON.parse(await runPython(['-c', PEER], { input }));
}
