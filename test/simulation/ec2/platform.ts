import { ec2 as definition } from '../../../src/drivers/ec2/definition.ts';
import { openEc2Driver } from '../../../src/drivers/ec2/open.ts';
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { ACCESS_KEY } from '../../../src/emulator/ec2/model/options.ts';
import { brokenPromises } from './promises.ts';
import { drawScenario, foreignResourcesOf, IMAGES, REGION, STATED_LAG_MS } from './scenario.ts';

const PROVIDER = {
  driver: 'ec2',
  id: ACCESS_KEY,
  key: 'simulated-secret',
  location: REGION,
  api_endpoint: 'http://127.0.0.1:9',
  read_lag: STATED_LAG_MS / 1000,
};
const PROFILE = { provider: 'aws', image: IMAGES.new, size: 't3.micro', deploy: false };

export const ec2 = {
  files: {
    'providers/aws.yml': JSON.stringify({ aws: PROVIDER }),
    'profiles/node.yml': JSON.stringify({ node: PROFILE }),
  },
  drawScenario,
  brokenPromises,

  createCloud(scenario) {
    // Other people have made their things before any shortage began.
    const cloud = createEc2Cloud({ seed: scenario.cloud.seed });
    cloud.seed(foreignResourcesOf(scenario));
    cloud.configure(scenario.cloud);
    return cloud;
  },
  restock: (cloud) => cloud.configure({ outOfStock: [], outOfStockLate: [] }),
  statedLagMs: STATED_LAG_MS,
  /** Each write of a replacement waits for a read that shows it. */
  longestMs: 60 * 60_000,
  listLagMs: () => STATED_LAG_MS,
  inspect: (cloud) => ({ cloud: cloud.snapshot(), history: cloud.history() }),
  isWrite: ({ body }) => !/\bAction=(Describe|Get)/.test(body),

  driverOver(carry) {
    async function transport(request) {
      const { status, body } = await carry(request);
      return { status, body: Buffer.from(body) };
    }
    const open = async (provider, host) => openEc2Driver(provider, host, transport);
    return { ...definition, open };
  },
};
