import { runPython } from '../../support/python.ts';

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
