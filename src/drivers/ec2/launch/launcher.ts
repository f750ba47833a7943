import { ageOf } from '../../../base/clock.ts';
import {
  LATE_ARRIVAL_MS,
  type CleanUp,
  type CreateRequest,
  type Intent,
  type Machine,
  type MachineRef,
  type Write,
  type WriteOutcome,
} from '../../contract/driver.ts';
import { DriverError, type FailureKind } from '../../contract/errors.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { codeOf, isUnknownProfile, kindOfCode } from '../api/failures.ts';
import type { Instance } from '../api/sdk.ts';
import { terminate } from '../destroy.ts';
import { finish } from './finish.ts';
import type { InstanceRef, Instances } from '../instances/instances.ts';
import type { Lookups } from '../lookups.ts';
import {
  isChanging,
  isDoomed,
  isMachine,
  isTerminated,
  nameOf,
  refOf,
  zoneOf,
} from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { withQuotaNamed } from '../api/quota-names.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Ec2Settings } from '../settings.ts';
import { cancelSpotRequest, forgottenLaunchOf, relaunchOf } from '../instances/spot.ts';
import { launchRequest } from './request.ts';
import { resolve, type Resolution } from './resolve.ts';

/** EC2 learns of a new instance profile, and of its role, only some seconds after IAM has them. */
const PROFILE_LAG_MS = 20_000;
/** After such a failure the write stays open, and goes on with its instance. */
const MAY_PASS: FailureKind[] = ['transient', 'throttled', 'credential'];

/** Only the engine keeps an audit trail, and so lends a `cleanUp`. */
const unrecorded: CleanUp = (_what, work) => work({ record: async () => {}, repeated: false });

type Request = CreateRequest<Ec2Settings>;

/** This is a stored format. */
interface LaunchCheckpoint {
  /** This is absent if the write only finishes what an earlier one launched. */
  resolution?: Resolution;
  /** The launch was last sent no later than this. */
  sentAt?: number;
  /** EC2 has answered with this instance, so the launch is not sent again. */
  instanceId?: string;
  /** The launch makes a spot request that outlives its instance. */
  isPersistent?: boolean;
}

/** Launches an instance once for each write, and sees it through until it is a whole machine. */
export class Launcher {
  private readonly api: Ec2Api;
  private readonly instances: Instances;
  private readonly lookups: Lookups;
  private readonly resources: Ec2Resources;

  constructor(api: Ec2Api, instances: Instances, lookups: Lookups, resources: Ec2Resources) {
    this.api = api;
    this.instances = instances;
    this.lookups = lookups;
    this.resources = resources;
  }

  async create(request: Request, write: Write): Promise<Machine | undefined> {
    const { spec, location, unfinished } = request;
    const earlier = (write.checkpoint ?? {}) as LaunchCheckpoint;
    let { resolution, instanceId = unfinished?.id } = earlier;
    const isPersistent = earlier.isPersistent ?? spec.settings.spot?.isPersistent;
    if (!instanceId) {
      if (isPersistent) await this.endDeadLaunches(location, spec.name, write);
      resolution ??= await resolve(this.lookups, this.resources, spec, location);
      const launched = await this.launch(request, resolution, write);
      if (!launched) return undefined;
      if (!isDoomed(launched)) await this.api.host.saw?.(this.instances.machineOf(launched));
      instanceId = refOf(launched).id;
    }

    const checkpoint: LaunchCheckpoint = {
      resolution,
      instanceId,
      isPersistent,
      sentAt: Date.now(),
    };
    // The instance exists, so no later refusal may pass for one of the whole write.
    const rest = { ...write, repeated: true, record: () => write.record(checkpoint) };
    const instance = await this.started(
      { id: instanceId, location, name: spec.name },
      rest,
      spec.addressTimeout,
    );
    if (isTerminated(instance)) {
      const failure = failureOfLaunch(instance);
      if (failure) throw failure;
      return undefined;
    }
    if (!tagsOf(instance)[MARKS.unfinished]) return this.instances.machineOf(instance);
    return this.finish(request, instance, resolution, rest);
  }

  async outcomeOf(
    { name, location }: MachineRef,
    { id: token, checkpoint, cleanUp = unrecorded }: Intent,
  ): Promise<WriteOutcome> {
    const {
      instanceId,
      isPersistent,
      sentAt = Date.now(),
    } = (checkpoint ?? {}) as LaunchCheckpoint;
    const mayBeHidden = ageOf(sentAt) <= LATE_ARRIVAL_MS + this.api.connection.readLagMs;
    const found = instanceId
      ? await this.instances.read(location, instanceId)
      : await this.instances.launchedBy(location, token);
    if (!found) {
      if (isPersistent && !mayBeHidden) await this.endForgottenLaunch(location, token, cleanUp);
      return 'unseen';
    }
    const instance = await cleanUp(spotRequestIn(found), (write) =>
      this.started({ ...refOf(found), name }, write),
    );
    if (isMachine(instance)) await this.api.host.saw?.(this.instances.machineOf(instance));
    return isTerminated(instance) && failureOfLaunch(instance) ? 'failed' : 'applied';
  }

  /** Resolves to undefined if the token's instance was terminated so long ago that it is not listed. */
  private async launch(
    { spec, location }: Request,
    resolution: Resolution,
    write: Write,
  ): Promise<Instance | undefined> {
    const region = this.api.in(location);
    const look = () => this.instances.launchedBy(location, write.id);
    const launched = write.repeated ? await look() : undefined;
    if (launched) return launched;

    const input = launchRequest({ spec, location, resolution, token: write.id });
    const isPersistent = spec.settings.spot?.isPersistent;
    const record = () =>
      write.record({ resolution, sentAt: Date.now(), isPersistent } satisfies LaunchCheckpoint);
    let profileDueAt: number | undefined;
    const retryIf = (error: DriverError) =>
      isUnknownProfile(error) &&
      performance.now() < (profileDueAt ??= performance.now() + PROFILE_LAG_MS);
    try {
      const reply = await region.write('RunInstances', input, { ...write, record }, { retryIf });
      const [instance] = reply.Instances ?? [];
      if (instance?.InstanceId) return instance;
      throw new DriverError('transient', 'EC2 accepted the launch, but named no instance.');
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      const isMismatch = codeOf(error) === 'IdempotentParameterMismatch';
      const wasTerminated = codeOf(error) === 'IdempotentInstanceTerminated';
      const isOfResend = isMismatch || wasTerminated || error.details.unlessLate;
      if (!isOfResend) throw withQuotaNamed(error, spec.settings);

      // The refusal says nothing of the earlier send. Only a read can, once no lag could hide it.
      const { sentAt = Date.now() } = (write.checkpoint ?? {}) as LaunchCheckpoint;
      const hiddenMs = LATE_ARRIVAL_MS + region.readLagMs - ageOf(sentAt);
      const found = (await region.watch(look, hiddenMs)) ?? (await look());
      if (found || wasTerminated) return found;
      // A launch that was refused can bind its token too. The engine then asks under a new one.
      if (isMismatch) throw new DriverError('transient', error.message, { definite: true });
      throw withQuotaNamed(error.with({ unlessLate: false }), spec.settings);
    }
  }

  /** Waits until the instance runs, is stopped, or is terminated for good. */
  private async started(
    ref: Required<InstanceRef>,
    write: Pick<Write, 'record' | 'repeated'>,
    seconds?: number,
  ) {
    const limitMs = seconds && seconds * 1000;
    const instance = await this.instances.poll(ref, (one) => !isChanging(one), 'running', limitMs);
    if (!isTerminated(instance)) return instance;
    await this.api.host.sawGone?.(ref.name, ref.id);
    await this.endRequestOf(instance, write);
    return instance;
  }

  /** No store may know of an earlier launch that died after its process had. */
  private async endDeadLaunches(location: string, name: string, write: Write): Promise<void> {
    const { cleanUp = unrecorded } = write;
    try {
      const dead = (await this.instances.named(location, name)).filter(
        (one) => isTerminated(one) && MARKS.managed in tagsOf(one) && failureOfLaunch(one),
      );
      for (const instance of dead) {
        await cleanUp(spotRequestIn(instance), (lent) => this.endRequestOf(instance, lent));
      }
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      write.warn(
        `An earlier spot request may have launched an instance, which "cloudctl orphans" would name. ${error.message}`,
      );
    }
  }

  /** EC2 lists a dead instance for only about an hour, and its request goes on after that. */
  private async endForgottenLaunch(location: string, token: string, cleanUp: CleanUp) {
    const forgotten = await forgottenLaunchOf(this.api, location, token);
    if (!forgotten) return;
    await cleanUp(spotRequestIn(forgotten), async (write) => {
      await cancelSpotRequest(this.api, forgotten, write);
      await this.endRelaunchOf(forgotten, write);
    });
  }

  private async endRequestOf(instance: Instance, write: Pick<Write, 'record' | 'repeated'>) {
    await cancelSpotRequest(this.api, instance, write);
    if (failureOfLaunch(instance)) await this.endRelaunchOf(instance, write);
  }

  /** What a spot request launches in the place of a dead instance has no name, and no marks. */
  private async endRelaunchOf(instance: Instance, write: Pick<Write, 'record' | 'repeated'>) {
    const id = await relaunchOf(this.api, instance);
    const stray = id && (await this.instances.known({ id, location: zoneOf(instance) }));
    // Somebody who has named it has a use for it.
    if (stray && nameOf(stray) === id) await terminate(this.api, this.instances, stray, write);
  }

  private async finish(
    { spec, addresses }: Request,
    instance: Instance,
    resolution: Resolution | undefined,
    write: Write,
  ): Promise<Machine> {
    const machine = this.instances.machineOf(instance);
    await this.api.host.saw?.(machine);
    try {
      const launched = { spec, instance, image: resolution?.image, addresses };
      return this.instances.machineOf(await finish(this.resources, launched, write));
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      if (MAY_PASS.includes(error.kind)) throw error.with({ definite: false });
      if (!error.definite) throw error;
      // A half-made successor would keep the old machine from being put back.
      if (machine.isSuccessor) await this.discard(spec.settings, instance, write);
      throw error.with({ unlessLate: false });
    }
  }

  private async discard(settings: Ec2Settings, instance: Instance, write: Write): Promise<void> {
    const { id: InstanceId, location, name } = refOf(instance);
    const region = this.api.in(location);
    if (settings.terminationProtection) {
      const input = { InstanceId, DisableApiTermination: { Value: false } };
      await region.write('ModifyInstanceAttribute', input, write);
    }
    await terminate(this.api, this.instances, instance, write);
    await this.api.host.sawGone?.(name, InstanceId);
  }
}

const spotRequestIn = ({ SpotInstanceRequestId: id }: Instance): string =>
  `spot request ${id}, with any instance that it relaunched`;

/** Says why EC2 ended a new instance. It gives nothing for one that somebody has terminated. */
function failureOfLaunch({ InstanceId, StateReason }: Instance): DriverError | undefined {
  const { Code: code = '', Message: reason = code } = StateReason ?? {};
  if (!code || code === 'Client.UserInitiatedShutdown') return undefined;
  // EC2 gives this code for a volume whose encryption key cannot be used, which no retry cures.
  const isOfFiles = code === 'Client.InternalError';
  const known = code.startsWith('Server.Spot') ? 'no-capacity' : kindOfCode(code);
  const kind = (!isOfFiles && known) || 'invalid';
  const advice = isOfFiles ? ' Check that the account may use the KMS keys of its volumes.' : '';
  return new DriverError(
    kind,
    `EC2 terminated ${InstanceId} as it started: ${reason.replace(/\.$/, '')}.${advice}`,
    { definite: true, ...(kind === 'quota' && { quota: { metric: code.replace(/^\w+\./, '') } }) },
  );
}
