import { join } from 'node:path';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects, drivers } from '../../../src/drivers/builtin.ts';
import { takeInventory } from '../../../src/engine/observe/inventory.ts';
import { toAnsibleJson } from '../../../src/ansible/inventory/print.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const account = {
  driver: 'gce',
  service_account_email_address: 'a@b.c',
  service_account_private_key: 'key.json',
};
const PROVIDERS = { gce: { ...account, project: 'demo' }, other: { ...account, project: 'other' } };
const PROFILE = {
  provider: 'gce',
  image: 'debian-12',
  size: 'e2-medium',
  location: 'us-east1-b',
  deploy: false,
};

export const machine = (name, fields = {}) => ({
  name,
  id: '1',
  location: 'us-east1-b',
  state: 'running',
  size: 'e2-medium',
  image: null,
  publicIps: ['203.0.113.1'],
  privateIps: ['10.0.0.1'],
  extra: {},
  ...fields,
});

export const withMetadata = (metadata) => ({
  extra: { metadata: { items: Object.entries(metadata).map(([key, value]) => ({ key, value })) } },
});

export function configure({ main = '', profile, map, env = {} }) {
  const directory = scratchDirectory({
    cloud: main,
    'providers/all.yml': JSON.stringify(PROVIDERS),
    'profiles/all.yml': JSON.stringify({ node: { ...PROFILE, ...profile } }),
    'map.yml': `{% raw %}${JSON.stringify({ node: map ?? [] })}{% endraw %}`,
  });
  const configuration = loadConfiguration({ directory, cwd: directory, env, dialects });
  const selection = map && configuration.readMap(join(directory, 'map.yml'));
  const diagnostics = selection?.diagnostics ?? configuration.diagnostics('providers');
  return {
    configuration,
    specs: selection?.specs,
    errors: diagnostics.filter(({ severity }) => severity === 'error'),
  };
}

/** The inventory of real files, over listings that are given. `json` is what Ansible would read. */
export async function take({ machines = [], elsewhere = [], unreachable = [], request, ...files }) {
  const { configuration, specs, errors } = configure(files);
  if (errors.length > 0) throw new Error(JSON.stringify(errors));
  const listings = {
    gce: { machines, unreachable },
    other: { machines: elsewhere, unreachable: [] },
  };
  const driverFor = async ({ provider }) => ({ list: async () => listings[provider] });
  const definitionOf = (name) => drivers.find(({ dialect }) => dialect.driver === name);
  const result = await takeInventory(
    { configuration, driverFor, definitionOf, cover() {} },
    { specs, ...request },
  );
  if (result.errors) return { ...result, problems: result.errors.map(({ detail }) => detail) };

  const text = JSON.stringify(toAnsibleJson(result.inventory));
  const json = JSON.parse(text);
  const { hostvars, warnings } = unwrap(text)._meta;
  return { ...result, text, json, hostvars, warnings };
}

export const unwrap = (text) => JSON.parse(text, (_, value) => value?.__ansible_unsafe ?? value);
