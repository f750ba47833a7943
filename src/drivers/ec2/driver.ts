import type { MarkChanges } from '../../config/model/lifecycle.ts';
import type {
  CreateRequest,
  Driver,
  Intent,
  Listing,
  Machine,
  MachineRef,
  PowerAction,
  Write,
  WriteOutcome,
  WriteTarget,
} from '../contract/driver.ts';
import { DriverError, isFailure } from '../contract/errors.ts';
import type { AttachedPart, Reuse } from '../contract/parts.ts';
import type { SaltStyle } from '../contract/salt-style.ts';
import { AccessCheck } from './access.ts';
import { Ec2Addressing } from './addresses/addressing.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { Ec2Deploys } from './deploys.ts';
import { checkUnprotected, destroy, outcomeOfDestroy, type DestroyCheckpoint } from './destroy.ts';
import { Ec2Drift } from './drift/drift.ts';
import { Related } from './drift/related.ts';
import { Instances } from './instances/instances.ts';
import { Launcher } from './launch/launcher.ts';
import { resolve } from './launch/resolve.ts';
import { Lookups } from './lookups.ts';
import { isDoomed } from './machine.ts';
import { markChanges } from './tags/marks.ts';
import { keptDisksAtRisk, partsOf } from './parts.ts';
import { readConsole } from './instances/console.ts';
import {
  changePower,
  checkMayStop,
  outcomeOfPower,
  type PowerCheckpoint,
} from './instances/power.ts';
import { Ec2Quotas } from './quotas.ts';
import { listInstances } from './regions.ts';
import { Ec2Resources } from './resources.ts';
import { reuseOf } from './launch/reuse.ts';
import { saltStyleOf } from './salt-style.ts';
import type { Ec2Settings, Spec } from './settings.ts';
import { markVolumes } from './volumes/marking.ts';
import { Ec2WayBack, outlookOf, type WayBackCheckpoint } from './way-back/way-back.ts';

/** A token lasts longer, but a terminated instance is listed for only about an hour. */
const REPLAY_WINDOW_MS = 55 * 60_000;

export class Ec2Driver implements Driver<Ec2Settings> {
  readonly replayWindowMs: number;
  readonly readLagMs: number;
  readonly api: Ec2Api;
  readonly instances: Instances;
  readonly lookups: Lookups;
  readonly resources: Ec2Resources;
  readonly deploys: Ec2Deploys;
  readonly addressing: Ec2Addressing;
  readonly drift: Ec2Drift;
  readonly wayBack: Ec2WayBack;
  readonly quotas: Ec2Quotas;
  readonly saltStyle: SaltStyle<Ec2Settings>;
  private readonly launcher: Launcher;

  constructor(api: Ec2Api) {
    this.api = api;
    this.readLagMs = api.connection.readLagMs;
    this.replayWindowMs = Math.max(REPLAY_WINDOW_MS, 2 * this.readLagMs);
    this.instances = new Instances(api);
    this.lookups = new Lookups(api);
    this.resources = new Ec2Resources(api, this.instances);
    this.addressing = new Ec2Addressing(this.resources);
    this.quotas = new Ec2Quotas(this.resources);
    this.saltStyle = saltStyleOf(api.connection);
    this.deploys = new Ec2Deploys(api, this.instances);
    const related = new Related(api);
    this.drift = new Ec2Drift(this, related, outlookOf);
    this.wayBack = new Ec2WayBack(this, related);
    this.launcher = new Launcher(api, this.instances, this.lookups, this.resources);
  }

  identifyAccount() {
    return this.api.identifyAccount();
  }

  async list(): Promise<Listing> {
    const { items, unreachable } = await listInstances(this.api);
    return { machines: this.instances.machinesAmong(items), unreachable };
  }

  find(ref: MachineRef): Promise<Machine | undefined> {
    return this.instances.find(ref);
  }

  async isGone({ location, incarnation }: MachineRef & { incarnation: string }): Promise<boolean> {
    const instance = await this.instances.read(location, incarnation);
    return instance !== undefined && isDoomed(instance);
  }

  async namesakesOf({ id, name, location }: Machine): Promise<Machine[]> {
    const named = await this.instances.named(location, name);
    return this.instances.machinesAmong(
      named.filter((one) => one.InstanceId !== id && !isDoomed(one)),
    );
  }

  async partsOf(machine: Machine): Promise<AttachedPart[]> {
    return partsOf(machine);
  }

  async keptDisksAtRisk(machine: Machine, spec: Spec): Promise<string[]> {
    return keptDisksAtRisk(machine, spec.settings);
  }

  reuseOf(spec: Spec, ignoredIds: string[]): Promise<Reuse> {
    return reuseOf(this.resources, spec, ignoredIds);
  }

  markVolumes(machine: Machine, write: Write): Promise<void> {
    return markVolumes(this.resources, machine, write);
  }

  async imagesOf({ settings }: Spec, keys = ['image']) {
    const images: Record<string, string> = {};
    try {
      if (keys.includes('image')) images['image'] = (await this.lookups.image(settings)).ImageId;
    } catch (error) {
      if (!isFailure(error, 'not-found')) throw error;
    }
    return images;
  }

  async setMarks(machine: Machine, changes: MarkChanges, write: Write): Promise<void> {
    await this.instances.setTags(machine, markChanges(changes), write);
  }

  checkAccess(location = this.api.connection.region, specs: Spec[] = []) {
    return new AccessCheck(this.api, this.lookups, this.resources).report(location, specs);
  }

  async check(spec: Spec, location: string): Promise<string[]> {
    await resolve(this.lookups, this.resources, spec, location);
    return [];
  }

  async create(request: CreateRequest<Ec2Settings>, write: Write): Promise<Machine | undefined> {
    const machine = await this.launcher.create(request, write);
    if (machine) await this.drift.noteMade(request.spec, machine);
    return machine;
  }

  checkDestroy(machine: Machine): Promise<void> {
    return checkUnprotected(this.api, machine);
  }

  destroy(ref: MachineRef, write: Write): Promise<void> {
    return destroy(this.api, this.instances, ref, write);
  }

  async consoleOf({ id, location }: Machine): Promise<string> {
    return (await readConsole(this.api.in(location), id)).text;
  }

  async checkStop(machine: Machine): Promise<void> {
    await checkMayStop(this.api, await this.instances.of(machine));
  }

  async power(ref: MachineRef, action: PowerAction, write: Write): Promise<void> {
    const id = ref.incarnation ?? (await this.find(ref))?.id;
    if (!id) throw new DriverError('not-found', `${ref.name} does not exist.`, { definite: true });
    const instance = await this.instances.fresh({ ...ref, id });
    await changePower(this.api, this.instances, instance, action, write);
  }

  outcomeOf(target: WriteTarget, intent: Intent): Promise<WriteOutcome> {
    if ('resource' in target) return this.resources.outcomeOf(target.resource, intent);
    const { location } = target.machine;
    const checkpoint = intent.checkpoint as
      | DestroyCheckpoint
      | PowerCheckpoint
      | WayBackCheckpoint
      | undefined;
    if (checkpoint && 'wayBack' in checkpoint) return this.wayBack.outcomeOf(location, checkpoint);
    if (!checkpoint?.state) return this.launcher.outcomeOf(target.machine, intent);
    return checkpoint.state === 'terminated'
      ? outcomeOfDestroy(this.instances, location, checkpoint)
      : outcomeOfPower(this.instances, location, checkpoint);
  }
}
