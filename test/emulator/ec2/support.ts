import { EC2 } from '@aws-sdk/client-ec2';
import { STS } from '@aws-sdk/client-sts';
import { vi } from 'vitest';
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { ACCESS_KEY } from '../../../src/emulator/ec2/model/options.ts';
import { inVirtualTime } from '../../simulation/clock.ts';
import { createRandom } from '../../simulation/random.ts';

export const REGION = 'eu-west-1';
export const [ZONE_A, ZONE_B] = ['eu-west-1a', 'eu-west-1b'];
/** Whatever an instance or a volume is doing has ended after this long. */
export const SETTLED_MS = 2000;

/** Returns AWS's own clients, which hand their requests straight to the cloud. */
export function clientsOf(cloud, { region = REGION, ...keys } = {}) {
  async function handle({ method, path, headers, body }) {
    const reply = await cloud.handle({ method, url: path, headers, body });
    if (reply === 'reset')
      throw Object.assign(new Error('The connection was reset.'), { name: 'reset' });
    return { response: { statusCode: reply.status, headers: {}, body: Buffer.from(reply.body) } };
  }
  const config = {
    region,
    endpoint: 'http://127.0.0.1:9',
    credentials: { accessKeyId: ACCESS_KEY, secretAccessKey: 'secret', ...keys },
    requestHandler: { handle },
    maxAttempts: 1,
  };
  vi.stubEnv('AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED', 'true');
  const clients = { ec2: new EC2(config), sts: new STS(config) };
  vi.unstubAllEnvs();
  return clients;
}

/** Resolves to the code of a call's error, or to `ok`. */
export const outcome = (call) =>
  call.then(
    () => 'ok',
    ({ name }) => name,
  );

export const tagged = (ResourceType, tags) => ({
  TagSpecifications: [
    { ResourceType, Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) },
  ],
});

export function onCloud(options, story, store) {
  return inVirtualTime(createRandom(1), () => {
    const timings = { instanceMs: 1000, deleteMs: 1000, volumeMs: 500, ...options.timings };
    const cloud = createEc2Cloud({ ...options, timings }, store);
    const { ec2, sts } = clientsOf(cloud);
    const act = (action, parameters) => cloud.act(action, parameters, { region: REGION });
    const named = (Name, value) => ({ Filter: [{ Name, Value: [value] }] });
    const [{ imageId }] = act('DescribeImages', named('name', 'debian-13-*')).imagesSet;
    const request = { ImageId: imageId, InstanceType: 't3.micro', MinCount: 1, MaxCount: 1 };
    return story({
      cloud,
      ec2,
      sts,
      seed: (seed) => cloud.seed({ region: REGION, ...seed }),
      subnet: (name) => act('DescribeSubnets', named('tag:Name', name)).subnetSet[0].subnetId,
      request,
      /** Resolves to the instance's id. */
      launch: async (changes) =>
        (await ec2.runInstances({ ...request, ...changes })).Instances[0].InstanceId,
      read: async (id) =>
        (await ec2.describeInstances({ InstanceIds: [id] })).Reservations[0].Instances[0],
    });
  });
}
