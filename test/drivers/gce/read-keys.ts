import { dump } from 'js-yaml';
import { expect } from 'vitest';
import { loadConfiguration } from '../../../src/config/load.ts';
import { gceDialect } from '../../../src/drivers/gce/dialect.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const PROFILE = {
  provider: 'gce',
  size: 'e2-small',
  image: 'debian-12',
  location: 'europe-west4-a',
};

/** A real configuration of one provider, `gce`, and one profile, `web`. Undefined removes a key. */
export function configure({ provider = {}, profile = {}, profileFile = 'cloud.profiles' }) {
  const yaml = (value) => dump(JSON.parse(JSON.stringify(value)));
  const directory = scratchDirectory({
    'providers/gce.yml': yaml({ gce: { driver: 'gce', project: 'demo', ...provider } }),
    [profileFile]: yaml({ web: { ...PROFILE, deploy: false, ...profile } }),
  });
  return loadConfiguration({ directory, cwd: directory, env: {}, dialects: [gceDialect] });
}

export function messages(diagnostics, wanted) {
  return diagnostics
    .filter(({ severity }) => severity === wanted)
    .map(({ summary, detail }) => `${summary}: ${detail}`);
}

export function readKeys(profile, name = 'web1') {
  const { specs, diagnostics } = configure({ profile }).readProfile('web', [name]);
  return {
    spec: specs[0],
    diagnostics,
    errors: messages(diagnostics, 'error'),
    warnings: messages(diagnostics, 'warning'),
  };
}

export function specOf(profile, name) {
  const { spec, errors } = readKeys(profile, name);
  expect(errors).toEqual([]);
  return spec;
}
