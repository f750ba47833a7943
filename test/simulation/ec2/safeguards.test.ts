import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { lossesOnEc2 } from '../losses/ec2.ts';
import { firstBroken } from '../seeds.ts';
import { ec2 } from './platform.ts';

/** Changes the form of every call on its way to the cloud. */
const rewriting = (pattern, replacement) => ({
  request: (request) => ({ ...request, body: request.body.replace(pattern, replacement) }),
});

const statingNoLag = {
  ...ec2,
  files: {
    ...ec2.files,
    'providers/aws.yml': ec2.files['providers/aws.yml'].replace(/"read_lag":\d+/, '"read_lag":0'),
  },
};

const newTokens = rewriting(/ClientToken=[\w-]+/, () => `ClientToken=${randomUUID()}`);
const keeping = (part) =>
  rewriting(new RegExp(`(${part}[\\w.]+DeleteOnTermination)=true`, 'g'), '$1=false');

test.each([
  ['a twin when the driver states no lag', statingNoLag, {}, /twin/, 36],
  ['a twin when a resend takes a new token', ec2, newTokens, /has a twin/, 9],
  ['a leaked address when the driver states no lag', statingNoLag, {}, /An address leaked/, 10],
  ['a leak when volumes outlive every launch', ec2, keeping('BlockDevice'), /A volume leaked/, 7],
  ['a leak when interfaces do', ec2, keeping('NetworkInterface'), /An interface leaked/, 3],
  [
    "a loss when an update takes off strangers' tags",
    lossesOnEc2,
    rewriting(/^(?=.*Action=DeleteTags)(?=.*ResourceId.1=i-)/, 'Tag.9.Key=backup&'),
    /stranger's label/,
    1,
  ],
])('the simulation finds on EC2 %s', async (_, platform, sabotage, pattern, likelySeed) => {
  const found = await firstBroken(platform, pattern, sabotage, likelySeed);
  console.log(found);
  expect(found).toBeDefined();
});
