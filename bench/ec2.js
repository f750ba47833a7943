/** Creates a map on the EC2 emulator, under AWS's published token buckets. */
import { ACCESS_KEY } from '../dist/emulator/ec2/model/options.js';
import { machineName } from './fleet.js';
import { CLI, environmentIn, startServer } from './measure.js';
import { withSite } from './site.js';

const LAUNCHES = { size: 5, perSecond: 2 };
const TIMINGS = { requestMs: 50, instanceMs: 5000, deleteMs: 5000 };

const filesOf = (origin, count) => ({
  'providers/aws.yml': `aws:
  driver: ec2
  id: ${ACCESS_KEY}
  key: bench-secret-key
  location: us-east-1
  api_endpoint: ${origin}
`,
  'profiles/node.yml': `node:
  provider: aws
  image: debian-12-amd64-*
  size: t3.micro
  keyname: deploy
  deploy: False
`,
  'map.yml': `node:\n${Array.from({ length: count }, (_, at) => `  - ${machineName(at)}\n`).join('')}`,
});

const EC2 = {
  controlPath: 'emulator/ec2',
  settings: { timings: TIMINGS, throttles: true },
  filesOf,
  countRunning: async (control) =>
    (await control('GET', 'snapshot')).instances.filter(({ state }) => state === 'running').length,
  countRefused: (byStatus) => byStatus[503] ?? 0,
};

/** With `workers`, the figures for CPU and memory are those of the command that they work for. */
export function measureEc2(count, workers) {
  const backend = workers > 0 ? 'bullmq' : 'embedded';
  return withSite({ count, backend, platform: EC2 }, async ({ cloudctl, directory, env }) => {
    const options = { cwd: directory, env: { ...environmentIn(directory), ...env } };
    const servers = [];
    try {
      while (servers.length < workers) {
        servers.push(await startServer([process.execPath, CLI, 'worker'], /is ready/, options));
      }
      return {
        create: await cloudctl('-m map.yml -P -y', { machines: count }),
        destroy: await cloudctl('-d -m map.yml -P -y', { machines: 0 }),
        allowedSeconds: (count - LAUNCHES.size) / LAUNCHES.perSecond + TIMINGS.instanceMs / 1000,
      };
    } finally {
      await Promise.all(servers.map(({ stop }) => stop()));
    }
  });
}
