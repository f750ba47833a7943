/** Version 0.1.0 skipped the EC2 provider of a directory whose other cloud it served. */
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { saltify } from '../../../src/drivers/saltify/definition.ts';
import '../../../src/drivers/saltify/driver.ts';
import '../../../src/engine/observe/deploy-check.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { takeInventory } from '../../../src/engine/observe/inventory.ts';
import { unseenProviders } from '../../../src/plan/targets.ts';
import { inStory } from '../../engine/support.ts';
import { startProcess } from '../../simulation/process.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import { onEc2, PROVIDER, REGION } from './support.ts';

const OTHER_CLOUD = {
  cloud: 'enable_hard_maps: True',
  'providers/metal.yml': 'metal: {driver: saltify}',
  'profiles/host.yml':
    'host: {provider: metal, deploy: False, ssh_host: 127.0.0.1, password: unused}',
};
const MAP = '# cloudctl-map: old\nhost: [box1]';

async function open(world) {
  const { options } = startProcess(world);
  const engine = new Engine({ ...options, drivers: [...options.drivers, saltify] });
  await engine.identify('all');
  return engine;
}

function beside(story, provider = {}) {
  return inStory(
    async ({ world, cloud, command }) => {
      const engine = await open(world);
      const plan = (map, options) =>
        engine.planner().create(engine.configuration.readMapData(map), options);
      return story({ world, cloud, command, engine, plan });
    },
    onEc2({ files: OTHER_CLOUD, provider }),
  );
}

test("a hard map of another cloud does not empty salt-cloud's account", () =>
  beside(async ({ cloud, plan }) => {
    cloud.seed({ region: REGION, instances: [{ name: 'legacy' }] });
    await expect(plan(MAP, { hard: true })).rejects.toThrow(/no machine of provider "aws".*legacy/);
    const { actions } = await plan('node: [web1]', { hard: true });
    expect(actions.map(({ kind }) => kind)).toContain('destroy');
  }));

test('a prune and an inventory need no credential of a cloud that was never used', () =>
  beside(
    async ({ engine, plan }) => {
      const { warnings, hasGaps } = await plan(MAP, { prune: true });
      expect(hasGaps).toBe(false);
      expect(warnings.join()).toContain('Provider "aws" could not be listed');
      const { inventory } = await takeInventory(engine.openClouds(), {});
      expect(inventory.warnings.join()).toContain('Provider "aws" could not be listed');
      await expect(plan(MAP, { hard: true })).rejects.toThrow('must see every machine');
    },
    { id: 'AKIAREVOKED' },
  ));

test('a prune must see EC2 once cloudctl has made a machine there', () =>
  beside(async ({ world, command }) => {
    await command(async (engine) => {
      await engine.identify('all');
      return engine.planner().create(engine.configuration.readMapData('node: [web1]'));
    });
    world.cloud.configure({ outages: [REGION] });
    const engine = await open(world);
    const pruning = engine.planner().create(engine.configuration.readMapData(MAP), { prune: true });
    await expect(pruning).rejects.toThrow('must see every machine. Provider "aws"');
  }));

test.for([
  { ...PROVIDER, key: 'sdb://env/ABSENT' },
  { provider: 'ec2', id: 'AKIAOLD', key: 'old' },
])('the faulty provider %j stops only its own machines', (aws) => {
  const directory = scratchDirectory({
    cloud: 'env: {driver: env}',
    'providers/aws.yml': JSON.stringify({ aws }),
    'profiles/node.yml': 'node: {provider: aws, image: ami-1, size: t3.micro}',
  });
  const load = () => loadConfiguration({ directory, env: {}, cwd: directory, dialects });
  const severities = (diagnostics) => diagnostics.map(({ severity }) => severity);
  expect(severities(load().diagnostics('providers'))).toContain('error');

  writeFiles(directory, { 'providers/metal.yml': OTHER_CLOUD['providers/metal.yml'] });
  expect(severities(load().diagnostics('providers'))).toEqual(['warning']);
  expect(unseenProviders(load())).toEqual([]);
  expect(severities(load().readMapData('node: [web1]').diagnostics)).toContain('error');
});
