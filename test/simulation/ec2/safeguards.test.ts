import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { lagOf } from '../../../src/emulator/ec2/model/options.ts';
import { lossesOnEc2 } from '../losses/ec2.ts';
import { firstBroken, withoutWayBack } from '../seeds.ts';
import { ec2 } from './platform.ts';
import { STATED_LAG_MS } from './scenario.ts';

/** Changes the form of every launch on its way to the cloud. */
const rewriting = (pattern, replacement) => ({
  request: (request) =>
    request.body.includes('Action=RunInstances')
      ? { ...request, body: request.body.replace(pattern, replacement) }
      : request,
});

/** Every story has the longest lag and late requests, so that few seeds pass by luck. */
const harsh = {
  ...ec2,
  drawScenario(random) {
    const scenario = ec2.drawScenario(random);
    const cloud = { ...scenario.cloud, lag: lagOf(STATED_LAG_MS, false) };
    return { ...scenario, cloud, lateRequests: { ...scenario.lateRequests, rate: 0.15 } };
  },
};

const provider = ec2.files['providers/aws.yml'].replace(/"read_lag":\d+/, '"read_lag":0');
const statingNoLag = { ...harsh, files: { ...ec2.files, 'providers/aws.yml': provider } };

const newTokens = rewriting(/ClientToken=[\w-]+/, () => `ClientToken=${randomUUID()}`);
const keeping = (part) =>
  rewriting(new RegExp(`(${part}[\\w.]+DeleteOnTermination)=true`, 'g'), '$1=false');

test.each([
  ['a twin when the driver states no lag', statingNoLag, {}, /twin/, 3],
  ['a twin when a resend takes a new token', harsh, newTokens, /has a twin/, 9],
  ['a leaked address when the driver states no lag', statingNoLag, {}, /An address leaked/, 10],
  ['a leak when volumes outlive every launch', ec2, keeping('BlockDevice'), /A volume leaked/, 9],
  ['a leak when interfaces do', ec2, keeping('NetworkInterface'), /An interface leaked/, 5],
  ['a loss when it keeps no way back', withoutWayBack(lossesOnEc2), {}, /before its successor/, 12],
])('the simulation finds on EC2 %s', async (_, platform, sabotage, pattern, likelySeed) => {
  expect(await firstBroken(platform, pattern, sabotage, likelySeed)).toBeDefined();
});
