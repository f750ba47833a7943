/** The real SDK and driver on the emulator, in one process and on the virtual clock. */
import { dump } from 'js-yaml';
import { expect } from 'vitest';
import { loadConfiguration } from '../../../src/config/load.ts';
import { hostInMemory } from '../../../src/drivers/conformance/host.ts';
import { ec2 as definition } from '../../../src/drivers/ec2/definition.ts';
import { openEc2Driver } from '../../../src/drivers/ec2/open.ts';
import { findAddress } from '../../../src/drivers/kit/addresses.ts';
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { ACCESS_KEY } from '../../../src/emulator/ec2/model/options.ts';
import { withMap } from '../../app/reconcile/support.ts';
import { inVirtualTime } from '../../simulation/clock.ts';
import { createRandom } from '../../simulation/random.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { newWrite } from '../gce/account.ts';
import { limitedTo, POLICY } from './policy.ts';

export { lagOf } from '../../../src/emulator/ec2/model/options.ts';
export { sleep } from '../../simulation/clock.ts';
export { failureOf, newWrite, resendOf } from '../gce/account.ts';

export const REGION = 'eu-west-1';
export const ZONE = 'eu-west-1a';

/** Nothing listens at this endpoint, and no request leaves the process. */
export const PROVIDER = {
  driver: 'ec2',
  id: ACCESS_KEY,
  key: 'emulator-secret-key',
  location: REGION,
  api_endpoint: 'http://127.0.0.1:9',
};
export const PROFILE = {
  provider: 'aws',
  image: 'debian-12-amd64-*',
  size: 't3.micro',
  keyname: 'deploy',
  deploy: false,
};
const TIMINGS = { requestMs: 20, instanceMs: 3000, deleteMs: 3000, volumeMs: 500 };

/** Returns the files of the provider `aws` and the profile `node`. Undefined removes a key. */
export function filesOf({ provider, profile } = {}) {
  const yaml = (value) => dump(JSON.parse(JSON.stringify(value)));
  return {
    'providers/aws.yml': yaml({ aws: { ...PROVIDER, ...provider } }),
    'profiles/node.yml': yaml({ node: { ...PROFILE, ...profile } }),
  };
}

export function configure(keys) {
  const directory = scratchDirectory(filesOf(keys));
  return loadConfiguration({ directory, cwd: directory, env: {}, dialects: [definition.dialect] });
}

/** Returns the spec of a machine whose profile has these keys too. */
export function specOf(profile = {}, name = 'web1', provider = {}) {
  const { specs, diagnostics } = configure({ provider, profile }).readProfile('node', [name]);
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  return specs[0];
}

export const createCloud = ({ timings, ...options } = {}) =>
  createEc2Cloud({
    regions: [REGION, 'us-east-1'],
    ...options,
    // So every test shows that the shipped policy is enough.
    credentials: { ...limitedTo(POLICY).credentials, ...options.credentials },
    timings: { ...TIMINGS, ...timings },
  });

/** Returns a transport for `Ec2Api`. `carry` takes a request to the cloud, and gives its reply. */
export const transportOver = (carry) => async (request) => {
  const reply = await carry(request);
  if (reply === 'reset') throw new Error('connection reset');
  return { status: reply.status, reason: '', body: Buffer.from(reply.body) };
};

export const transportTo = (cloud) =>
  transportOver(({ signal, ...request }) => cloud.handle({ ...request, url: '/' }, signal));

/** What `startProcess` needs to know of this cloud. */
export const platform = {
  files: filesOf(),
  isWrite: ({ body }) => !/(^|&)Action=(Describe|Get|Assume)/.test(body),
  driverOver: (carry) => ({
    ...definition,
    open: async (provider, host) => openEc2Driver(provider, host, transportOver(carry)),
  }),
};

/** Returns the third argument of `inStory`, or the last of `withMap`. */
export const onEc2 = ({ provider, profile, files, ...options } = {}) => ({
  platform,
  files: { ...filesOf({ provider, profile }), ...files },
  createCloud: () => createCloud(options),
});

/** Returns ways to look at the truth in `REGION`, and to change it as somebody else would. */
function handlesOn(cloud) {
  return {
    cloud,
    instance: (name) => cloud.snapshot().instances.find((one) => one.name === name),
    callsOf: (method) => cloud.calls().calls.filter((call) => call.method === method),
    count: (method) => cloud.calls().byMethod[method] ?? 0,
    seed: (seed) => cloud.seed({ region: REGION, ...seed }),
    act: (action, parameters, where) => cloud.act(action, parameters, { region: REGION, ...where }),
  };
}

/**
 * Plays a story with a driver and no engine. Besides the emulator's options, it takes `provider`
 * for that entry's keys and `host` for members of the driver's host.
 */
export function inAccount(story, { provider: keys, host: ofHost, ...options } = {}) {
  const [provider] = configure({ provider: keys }).providers;
  return inVirtualTime(createRandom(1), async () => {
    const cloud = createCloud(options);
    /** Opens a driver that remembers nothing, as that of another process would. */
    function open(changes = ofHost) {
      const host = { ...hostInMemory('ec2'), ...changes };
      const driver = openEc2Driver(provider, host, transportTo(cloud));
      return { api: driver.api, region: driver.api.in(REGION), driver };
    }
    const { api, region, driver } = open();

    /** Reserves the addresses that these profile keys name, and then creates the machine. */
    async function provision(profile, name = 'web1') {
      const spec = specOf(profile, name, keys);
      const addresses = [];
      for (const need of spec.addresses) {
        const found = await findAddress(driver.resources, need);
        addresses.push(found ?? (await driver.resources.reserve(need, spec, newWrite())));
      }
      const write = newWrite();
      const machine = await driver.create({ spec, location: spec.locations[0], addresses }, write);
      return { spec, write, addresses, machine };
    }
    return story({ ...handlesOn(cloud), api, region, driver, open, provision });
  });
}

/**
 * Plays a story with the engine, in which the map `fleet` has these machines and none exists yet.
 * The story gets all that `inStory` and `withMap` give. The options are those of `onEc2`.
 */
export function withFleet(machines, story, { reconcile = {}, ...options } = {}) {
  function play(site) {
    const { world, cloud } = site;
    const handles = handlesOn(cloud);
    const read = (names) => world.configuration.readMap('maps/fleet.yml', { names });
    // Every process sends its probes here, and not to the machines' addresses.
    world.services = { answer: async () => undefined };
    site.engine.setup.options.prober = (check, machine) => world.services.answer(check, machine);
    return story({
      ...site,
      ...handles,
      read,
      plan: (flags, names) => site.engine.planner().create(read(names), flags),
      apply: (flags, fate) => site.command((own) => own.planner().create(read(), flags), fate),
      preempt: (name) => cloud.preempt(name),
      stateOf: (name) => handles.instance(name)?.state,
    });
  }
  return withMap(machines, reconcile, play, onEc2(options));
}
