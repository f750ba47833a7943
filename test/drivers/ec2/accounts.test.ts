/** Aliases, accounts and the regions of a listing, with the engine on the virtual clock. */
import { expect, test } from 'vitest';
import { queryNodes } from '../../../src/app/functions/nodes.ts';
import { withAccounts } from '../../../src/app/runs/accounts.ts';
import { checkRequest } from '../../../src/app/runs/request.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { Ec2Api } from '../../../src/drivers/ec2/api/ec2-api.ts';
import { listInstances } from '../../../src/drivers/ec2/regions.ts';
import { ACCOUNT, OTHER_KEY, ROTATED_KEY } from '../../../src/emulator/ec2/model/options.ts';
import { Worker } from '../../../src/engine/worker.ts';
import { inStory } from '../../engine/support.ts';
import { startProcess } from '../../simulation/process.ts';
import { writeFiles } from '../../support/scratch.ts';
import { configure, onEc2, PROFILE, PROVIDER } from './support.ts';

const [IRELAND, VIRGINIA, OREGON] = ['eu-west-1', 'us-east-1', 'us-west-2'];
const US = { ...PROVIDER, id: ROTATED_KEY, location: VIRGINIA };
const providersOf = (others) => ({ 'providers/others.yml': JSON.stringify(others) });

/** The aliases `aws` and `us` have different keys of one account, and the profiles `node` and `far`. */
function withAliases(story, { providers, ...options } = {}) {
  const files = {
    ...providersOf({ us: US, ...providers }),
    'profiles/far.yml': JSON.stringify({ far: { ...PROFILE, provider: 'us' } }),
  };
  const regions = [IRELAND, VIRGINIA, OREGON];
  return inStory(
    ({ world, cloud, command, callsOf }) => {
      const { directory } = world.configuration;
      async function identified() {
        const { engine } = startProcess(world);
        await engine.identify('all');
        return engine;
      }
      return story({
        world,
        cloud,
        callsOf,
        identified,
        reload(changes) {
          writeFiles(directory, changes);
          return loadConfiguration({ directory, env: {}, cwd: directory, dialects });
        },
        apply: (map) =>
          command(async (engine) => {
            await engine.identify('all');
            return engine.planner().create(engine.configuration.readMapData(map));
          }),
        async query() {
          const nodes = await queryNodes((await identified()).openClouds(), 'short');
          return Object.entries(nodes).map(([alias, { ec2 }]) => [
            alias,
            ...Object.keys(ec2).sort(),
          ]);
        },
      });
    },
    onEc2({ files, regions, ...options }),
  );
}

const accountsOf = ({ configuration }) => configuration.providers.map(({ account }) => account);

test('a machine that moves to another alias or region is not made again', () =>
  withAliases(async ({ apply, callsOf }) => {
    await apply({ node: [{ web1: { location: OREGON } }, 'web2'] });
    await apply({ node: ['web1'], far: ['web2'] });
    expect(
      callsOf('RunInstances')
        .map(({ region }) => region)
        .sort(),
    ).toEqual([IRELAND, OREGON]);
  }));

test("a query shows each machine once, and no stranger's in a region that the files do not name", () =>
  withAliases(
    async ({ apply, cloud, query }) => {
      for (const region of [IRELAND, VIRGINIA, OREGON]) {
        cloud.seed({ region, instances: [{ name: `theirs-${region}` }] });
      }
      await apply({
        node: [{ east: { location: VIRGINIA } }],
        far: [{ west: { location: OREGON } }],
      });
      expect(await query()).toEqual([
        ['aws', 'theirs-eu-west-1'],
        ['us', 'east', 'theirs-us-east-1', 'west'],
      ]);
    },
    { providers: { again: US } },
  ));

test("a region that only the map names is searched for a stranger's machine of that name", () =>
  withAliases(async ({ apply, cloud, callsOf }) => {
    cloud.seed({ region: OREGON, instances: [{ name: 'web1' }] });
    await apply({ node: [{ web1: { location: OREGON } }] });
    expect(callsOf('RunInstances')).toEqual([]);
  }));

test('keys that are confined to their regions list them, and a region that fails is unknown', () =>
  withAliases(
    async ({ cloud, query }) => {
      cloud.seed({ region: VIRGINIA, instances: [{ name: 'east' }] });
      expect(await query()).toEqual([['us', 'east']]);
      cloud.configure({ outages: [VIRGINIA] });
      await expect(query()).rejects.toThrow('no answer from us-east-1 (Unavailable)');
    },
    {
      credentials: {
        [PROVIDER.id]: { account: ACCOUNT, regions: [IRELAND] },
        [ROTATED_KEY]: { account: ACCOUNT, regions: [VIRGINIA] },
      },
    },
  ));

test('an account that cannot be identified fails its own machines alone', () =>
  withAliases(
    async ({ apply }) => {
      const { machines } = await apply({ node: ['web1'], far: ['web2'] });
      const [web1, web2] = machines.map(({ failure }) => failure?.message);
      expect(web1).toBeUndefined();
      expect(web2).toMatch(/InvalidClientTokenId.*`id` and `key` for provider "us"/);
    },
    { providers: { us: { ...US, id: 'AKIAREVOKED' } } },
  ));

test('an endpoint with a path is the only host that is called', async () => {
  const [provider] = configure({
    provider: { endpoint: 'own.example:1138/services/Cloud', api_endpoint: undefined },
  }).providers;
  const urls = [];
  const transport = async ({ url }) => {
    urls.push(url);
    return { status: 200, body: Buffer.from('<DescribeInstancesResponse/>') };
  };
  const host = { read: (_, send) => send(), locations: () => [OREGON], requestTimeoutMs: 60_000 };
  const api = new Ec2Api({ provider, host, transport });
  expect(await api.identifyAccount()).toContain('own.example');
  await listInstances(api);
  expect(urls).toEqual(['https://own.example:1138/services/Cloud/']);
});

test('a reload keeps the accounts that are known while STS is down, and learns a new one', () =>
  withAliases(async ({ cloud, identified, reload }) => {
    const engine = await identified();
    const [account] = accountsOf(engine);
    const fresh = () => reload(providersOf({ us: { ...US, id: OTHER_KEY } }));
    cloud.configure({ faults: [{ method: 'GetCallerIdentity', times: 1000 }] });
    await engine.reconfigure(fresh(), engine.setup.options.drivers);
    expect(accountsOf(engine)).toEqual([account, expect.stringContaining('unidentified')]);

    cloud.configure({ faults: [] });
    await engine.identify('all');
    expect(accountsOf(engine)).toEqual([account, expect.stringMatching(/\/222222222222$/)]);
  }));

test("a worker whose key is another account's launches nothing", () =>
  withAliases(async ({ world, callsOf, identified, reload }) => {
    const engine = await identified();
    const plan = await engine.planner().create(engine.configuration.readMapData({ far: ['web1'] }));
    world.configuration = reload(providersOf({ us: { ...US, id: OTHER_KEY } }));
    const worker = new Worker(startProcess(world).engine, { failed: expect.unreachable });
    await worker.start();
    const { id } = await engine.submit(plan, { requestedBy: 'test', subject: 'map' });
    const { machines } = await engine.runToEnd(id);
    await worker.stop();
    expect(machines[0].failure.message).toMatch(/run is for .*111111111111.* at .*222222222222/);
    expect(callsOf('RunInstances')).toEqual([]);
  }));

test.for([
  [{ action: 'create', profile: 'google', names: ['web1'] }, 0],
  [{ action: 'destroy', names: ['gce:web1'] }, 0],
  [{ action: 'destroy', names: ['web1'] }, 2],
  [{ action: 'create', profile: 'node', names: ['web1'] }, 2],
])('the request %j has %i providers identified', ([request, count]) =>
  withAliases(async ({ world, callsOf, reload }) => {
    world.configuration = reload({
      'providers/gce.yml': 'gce: {driver: gce, project: demo, api_endpoint: "http://127.0.0.1:9"}',
      'profiles/google.yml':
        'google: {provider: gce, image: debian-12, size: e2-micro, location: us-east1-b, deploy: False}',
    });
    const { engine } = startProcess(world);
    const { selection } = await withAccounts(
      engine,
      await checkRequest(engine.configuration, request),
    );
    expect(callsOf('GetCallerIdentity')).toHaveLength(count);
    expect(selection?.specs[0].account ?? '').not.toContain('unidentified');
  }),
);
