/**
 * Launches a carrier. Its tokens follow from the old instance's id, and every form of the request goes
 * under the same one, so that no later write launches a second carrier.
 */
import { hexDigestOf } from '../../../base/digest.ts';
import { Backoff } from '../../../base/time.ts';
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import { hasCode, isUnknownProfile } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance } from '../api/sdk.ts';
import type { DriverParts } from '../drift/check.ts';
import { isChanging, isDoomed, refOf } from '../machine.ts';
import { MARKS } from '../tags/marks.ts';
import type { Blueprint, Launch } from './blueprint.ts';

/** A terminated successor lets go of its interfaces within this time. */
const FREEING_MS = 60_000;
const MOST_LAUNCHES = 20;

/** The machine is of more use without what EC2 refuses than not at all. */
interface Concession {
  answers: (refusal: unknown) => boolean;
  make: (launch: Launch) => Launch;
}

const NO_KEY_PAIR: Concession = {
  answers: (refusal) => hasCode(refusal, 'InvalidKeyPair.NotFound'),
  make: (launch) => ({ ...launch, KeyName: undefined }),
};

const NO_PROFILE: Concession = {
  answers: isUnknownProfile,
  make: (launch) => ({ ...launch, IamInstanceProfile: undefined }),
};

const ANY_ADDRESSES: Concession = {
  answers: isInUse,
  make: (launch) => ({
    ...launch,
    NetworkInterfaces: launch.NetworkInterfaces?.map(
      ({ PrivateIpAddresses = [], Ipv6Addresses, ...nic }) => ({
        ...nic,
        SecondaryPrivateIpAddressCount:
          PrivateIpAddresses.length > 1 ? PrivateIpAddresses.length - 1 : undefined,
        Ipv6AddressCount: Ipv6Addresses?.length,
      }),
    ),
  }),
};

function isInUse(refusal: unknown): boolean {
  return hasCode(refusal, 'InvalidIPAddress.InUse', 'InvalidNetworkInterface.InUse');
}

interface CarrierRequest {
  blueprint: Blueprint;
  launch: Launch;
  takesAnyAddress: boolean;
}

/** Resolves to the one carrier that lives, once that runs or is stopped. */
export async function launchCarrier(
  { api, instances }: DriverParts,
  { blueprint: { zone, instanceId }, launch, takesAnyAddress }: CarrierRequest,
  write: Write,
): Promise<Instance> {
  const region = api.in(zone);
  const marked = () => region.instances.where(`tag:${MARKS.carrierOf}`, instanceId);
  const send = senderOf(region, launch, takesAnyAddress, write);

  /** Resolves to undefined if the token stands for no instance that EC2 still lists. */
  async function launchUnder(token: string): Promise<Instance | undefined> {
    try {
      return await send(token);
    } catch (error) {
      if (hasCode(error, 'IdempotentInstanceTerminated')) return undefined;
      if (!hasCode(error, 'IdempotentParameterMismatch')) throw error;
      // Another form of the request has the token. Only a read tells whether that launched anything.
      const look = async () => (await marked()).find(({ ClientToken }) => ClientToken === token);
      return region.watch(look, region.readLagMs);
    }
  }

  let shown = (await marked()).find((one) => !isDoomed(one));
  for (let round = 0; round < MOST_LAUNCHES; round++) {
    const carrier = shown ?? (await launchUnder(hexDigestOf([instanceId, round], 32)));
    shown = undefined;
    if (!carrier || isDoomed(carrier)) continue;
    const isSettled = (one: Instance) => isDoomed(one) || !isChanging(one);
    const settled = await instances.poll(refOf(carrier), isSettled, 'launched');
    if (!isDoomed(settled)) return settled;
    if (carrier.State?.Name === 'pending') {
      const message = `The instance for its volumes ended at once: ${settled.StateReason?.Message ?? 'EC2 gives no reason.'}`;
      throw new DriverError('no-capacity', message, { definite: true });
    }
  }
  const message = `${MOST_LAUNCHES} instances for its volumes have been terminated.`;
  throw new DriverError('not-found', message, { definite: true });
}

/** A concession that one send has made holds for the later ones. */
function senderOf(region: RegionApi, wanted: Launch, takesAnyAddress: boolean, write: Write) {
  const left = new Set([NO_KEY_PAIR, NO_PROFILE, ...(takesAnyAddress ? [ANY_ADDRESSES] : [])]);
  const limitMs = takesAnyAddress ? 0 : FREEING_MS;
  const freeing = new Backoff({ firstMs: 250, longestMs: 5000, limitMs });
  let launch = wanted;

  return async (ClientToken: string): Promise<Instance> => {
    for (;;) {
      try {
        const input = { ...launch, ClientToken, MinCount: 1, MaxCount: 1 };
        const [instance] = (await region.write('RunInstances', input, write)).Instances ?? [];
        if (instance) return instance;
        throw new DriverError('transient', 'EC2 accepted the launch, but named no instance.');
      } catch (error) {
        if (isInUse(error) && (await freeing.pause())) continue;
        const concession = [...left].find(({ answers }) => answers(error));
        if (!concession) throw error;
        left.delete(concession);
        launch = concession.make(launch);
      }
    }
  };
}

/** Says how the carrier falls short of the old instance. */
export function shortfallsOf(carrier: Instance, { launch, wasSpot }: Blueprint): string[] {
  const { KeyName, IamInstanceProfile: { Arn } = {} } = launch;
  return [
    wasSpot && 'It was a spot instance, and is now billed in full.',
    KeyName &&
      !carrier.KeyName &&
      `Its key pair ${KeyName} no longer exists, so it has only the keys on its root volume.`,
    Arn &&
      !carrier.IamInstanceProfile &&
      `Its instance profile ${Arn} no longer exists, so it has none.`,
  ].flatMap((sentence) => sentence || []);
}
