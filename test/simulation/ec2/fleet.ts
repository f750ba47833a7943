/** These functions read an instance in the emulator's snapshot, which is the truth. */
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { IMAGES, REGION } from './scenario.ts';

export const isUnfinished = ({ tags }) => 'cloudctl-unfinished' in tags;
export const isWayBack = ({ tags }) => 'cloudctl-kept-for' in tags;
export const isUp = (instance) => instance.state === 'running' && !isUnfinished(instance);

/** Lists the instances that stand for their names. */
export const machinesIn = ({ instances }) =>
  instances.filter((one) => !isWayBack(one) && one.state !== 'shutting-down');

/** An image has the same id in every emulated cloud. */
const { imagesSet } = createEc2Cloud().act(
  'DescribeImages',
  { Owner: ['amazon'] },
  { region: REGION },
);

/** Gives the key of `IMAGES` for the instance's image. */
export function imageOf({ imageId }) {
  const { name } = imagesSet.find((image) => image.imageId === imageId);
  return Object.keys(IMAGES).find((key) => IMAGES[key] === name);
}

/** Gives the `external_ip` that describes the instance, even while it is stopped. */
export function addressOf({ addresses, interfaces }, { id, interfaceIds }) {
  const elastic = addresses.find(({ instanceId }) => instanceId === id);
  const first = interfaces.find((one) => one.id === interfaceIds[0]);
  return elastic?.name ?? (first?.wantsEphemeralIp ? 'ephemeral' : 'None');
}
