import { isDeepStrictEqual } from 'node:util';
import type { MarkChanges } from '../../config/model/lifecycle.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type {
  AccessReport,
  CreateRequest,
  Driver,
  FindOptions,
  Intent,
  Listing,
  Machine,
  MachineRef,
  PowerAction,
  Write,
  WriteOutcome,
  WriteTarget,
} from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { Resource } from '../contract/resources.ts';
import { familyOf } from '../../base/ips.ts';
import type { AttachedPart, Reuse } from '../contract/parts.ts';
import { checkAccess } from './access.ts';
import { GceAddressing } from './addressing.ts';
import { listEverywhere } from './api/aggregated.ts';
import { BatchReader } from './api/batch-reader.ts';
import type { ComputeApi } from './api/compute-api.ts';
import type { Instance } from './api/sdk.ts';
import { ComputeWriter, type OperationTarget } from './api/writer.ts';
import { GceBalancers } from './balancers/balancers.ts';
import { bootImageOfNew, listBootImages } from './boot-images.ts';
import { readConsole } from './console.ts';
import { GceDeploys } from './deploys.ts';
import { markVolumes } from './disk-marking.ts';
import type { DiskSurvey } from './disk-survey.ts';
import { GceDrift } from './drift/drift.ts';
import { Editor } from './drift/editor.ts';
import { setLabels } from './drift/edits.ts';
import { InstanceViews } from './drift/instance-views.ts';
import { instanceBody } from './instance-body.ts';
import { KeptDisks, withoutDisks } from './kept-disks.ts';
import { withMarks } from './marks.ts';
import { GceLookups } from './lookups.ts';
import { toMachine } from './machine.ts';
import { keptDisksAtRisk, partsOf } from './parts.ts';
import { regionOf } from './paths.ts';
import { GceQuotas } from './quotas.ts';
import { GceResources, scopeOfResource } from './resources.ts';
import type { GceSettings } from './settings.ts';
import { GceWayBack } from './way-back/way-back.ts';
import { describeZone, zonesByName } from './zones.ts';

export class GceDriver implements Driver<GceSettings> {
  /** Google keeps a finished operation, and with it the `requestId`, for at least an hour. */
  readonly replayWindowMs = 55 * 60_000;
  readonly resources: GceResources;
  readonly addressing: GceAddressing;
  readonly deploys: GceDeploys;
  readonly drift: GceDrift;
  readonly wayBack = new GceWayBack(this);
  readonly balancers: GceBalancers;
  readonly quotas: GceQuotas;
  readonly api: ComputeApi;
  readonly writer: ComputeWriter;
  private readonly lookups: GceLookups;
  private readonly kept: KeptDisks;
  private readonly views: InstanceViews;
  private readonly instances: BatchReader<Instance>;

  constructor(api: ComputeApi) {
    this.api = api;
    this.writer = new ComputeWriter(api);
    this.lookups = new GceLookups(api);
    this.resources = new GceResources(api, this.writer);
    this.balancers = new GceBalancers(api, this.writer);
    this.addressing = new GceAddressing(api, this.writer);
    this.kept = new KeptDisks(api, this.resources);
    this.deploys = new GceDeploys(api, this.writer, (zone, name) =>
      this.instances.read(zone, name),
    );

    const { project } = api;
    this.instances = new BatchReader<Instance>({
      get: (zone, instance) =>
        api.get('instances.get', regionOf(zone), () =>
          api.client('instances').get({ project, zone, instance }),
        ),
      list: (zone, filter) =>
        api.pages('instances.list', regionOf(zone), (pageToken, call) =>
          api.client('instances').list({ project, zone, filter, pageToken }, call),
        ),
    });
    this.views = new InstanceViews(api, this.resources, this.instances);
    this.quotas = new GceQuotas(api, this.lookups, this.kept, this.views);
    this.drift = new GceDrift(api, this.writer, this.resources, this.views, this.kept);
  }

  async list({ images = false } = {}): Promise<Listing> {
    const [{ items, unreachable }, imageOf] = await Promise.all([
      listEverywhere(this.api, 'instances'),
      images ? listBootImages(this.api) : undefined,
    ]);
    const remember = this.views.ofNewListing(items);
    const machines = items.map((instance) => {
      const machine = toMachine(instance, imageOf?.(instance) ?? null);
      remember(machine, instance);
      return machine;
    });
    return { machines, unreachable };
  }

  async find({ name, location }: MachineRef, options?: FindOptions): Promise<Machine | undefined> {
    const instance = await this.instances.read(location, name, options?.likelyAbsent);
    return instance && toMachine(instance, null);
  }

  async detail(machines: Machine[]): Promise<Machine[]> {
    const zones = await zonesByName(this.api);
    return machines.map((machine) => {
      const zone = zones.get(machine.location);
      if (!zone?.selfLink) return machine;
      return { ...machine, extra: { ...machine.extra, zone: describeZone(zone.selfLink, zone) } };
    });
  }

  partsOf(machine: Machine): Promise<AttachedPart[]> {
    return partsOf(machine, this.views.related(machine));
  }

  consoleOf(machine: Machine): Promise<string> {
    return readConsole(this.api, machine);
  }

  async checkDestroy(machine: Machine): Promise<void> {
    if (!(await this.readInstance(machine)).deletionProtection) return;
    const message =
      'It has deletion protection, so it was left as it is. Switch that off to destroy it.';
    throw new DriverError('invalid', message, { definite: true });
  }

  async keptDisksAtRisk(machine: Machine, spec: MachineSpec<GceSettings>): Promise<string[]> {
    return keptDisksAtRisk(machine.extra, spec);
  }

  reuseOf(spec: MachineSpec<GceSettings>, ignoredIds: string[]): Promise<Reuse> {
    return this.kept.forecast(spec, ignoredIds);
  }

  imagesOf({ settings }: MachineSpec<GceSettings>, keys?: string[]) {
    return this.lookups.imagePaths(settings, keys);
  }

  markVolumes(machine: Machine, write: Write): Promise<void> {
    return markVolumes(this.api, this.writer, machine, write);
  }

  setMarks(machine: Machine, changes: MarkChanges, write: Write): Promise<void> {
    return new Editor(this.api, this.writer, machine, write).converge((instance) => {
      const found = instance.labels ?? {};
      const labels = withMarks(found, changes);
      return isDeepStrictEqual(labels, { ...found }) ? undefined : setLabels(instance, labels);
    });
  }

  async check(spec: MachineSpec<GceSettings>, zone: string): Promise<string[]> {
    const [unseen, kept] = await Promise.all([
      this.kept.checkNoneElsewhere(spec, zone),
      this.kept.at(spec, zone),
      this.balancers.resolve(spec.loadBalancers ?? [], zone, spec),
    ]);
    const { images } = await this.lookups.resolve(withoutDisks(spec, kept), zone);
    return [...unseen, ...[...images.values()].flatMap(({ warning }) => warning ?? [])];
  }

  async create(
    { spec: written, location: zone, addresses, keeps }: CreateRequest<GceSettings>,
    write: Write,
  ): Promise<Machine | undefined> {
    const { api } = this;
    const { project } = api;
    const spec = await this.kept.locate(written);
    const exists = async () => (await this.instances.read(zone, spec.name)) !== undefined;
    const keptDisks = await this.kept.forInsert({ spec, location: zone, keeps }, write, exists);
    const toMake = withoutDisks(spec, keptDisks);
    const { images, subnetworkNetwork, hasGpus } = await this.lookups.resolve(toMake, zone);
    const imagePaths = new Map([...images].map(([written, { path }]) => [written, path]));
    const instanceResource = instanceBody({
      project,
      spec,
      zone,
      writeId: write.id,
      addresses,
      images: imagePaths,
      imagesByPath: new Map([...images.values()].map((image) => [image.path, image])),
      subnetworkNetwork,
      hasGpus,
      keptDisks,
    });
    warnOfOtherTier(spec.settings, addresses, write);

    await this.insert(instanceResource, zone, write);
    const instance = await this.instances.read(zone, spec.name);
    return (
      instance && toMachine(instance, await bootImageOfNew(this.resources, instanceResource, zone))
    );
  }

  insert(instanceResource: Instance, zone: string, write: Write): Promise<void> {
    const { api } = this;
    return this.writer.perform(
      {
        method: 'instances.insert',
        scope: { zone },
        send: (requestId) =>
          api
            .client('instances')
            .insert({ project: api.project, zone, instanceResource, requestId }),
        findTarget: () => this.findTarget({ name: instanceResource.name ?? '', location: zone }),
      },
      write,
    );
  }

  /** Rejects if that incarnation is gone. */
  async readInstance(machine: Machine): Promise<Instance> {
    return (await this.views.of(machine)).instance;
  }

  diskSurvey(): Promise<DiskSurvey> {
    return this.kept.surveyor.any();
  }

  destroy(ref: MachineRef, write: Write): Promise<void> {
    const { api } = this;
    const { name: instance, location: zone } = ref;
    return this.writer.delete(
      {
        method: 'instances.delete',
        scope: { zone },
        send: (requestId) =>
          api.client('instances').delete({ project: api.project, zone, instance, requestId }),
        findTarget: () => this.findTarget(ref),
      },
      write,
    );
  }

  power(ref: MachineRef, action: PowerAction, write: Write): Promise<void> {
    const { api } = this;
    const { name: instance, location: zone } = ref;
    const verb = action === 'reboot' ? 'reset' : action;
    // Google stops no machine with a local SSD without this. The engine has seen to `lostOnStop`.
    const options = action === 'stop' && { discardLocalSsd: true };
    return this.writer.perform(
      {
        method: `instances.${verb}`,
        scope: { zone },
        send: (requestId) =>
          api
            .client('instances')
            [verb]({ project: api.project, zone, instance, requestId, ...options }),
        findTarget: () => this.findTarget(ref),
      },
      write,
    );
  }

  outcomeOf(target: WriteTarget, { id }: Intent): Promise<WriteOutcome> {
    const scope =
      'machine' in target ? { zone: target.machine.location } : scopeOfResource(target.resource);
    return this.writer.outcomeOf(scope, id);
  }

  checkAccess(zone?: string): Promise<AccessReport> {
    return checkAccess(this.api, zone);
  }

  private async findTarget(ref: MachineRef): Promise<OperationTarget | undefined> {
    const machine = await this.find(ref);
    return machine && { id: machine.id, ready: !machine.changing, marked: machine.managed };
  }
}

/** A machine's tier must equal its address's, so the address wins. */
function warnOfOtherTier({ networkTier }: GceSettings, addresses: Resource[], write: Write): void {
  const address = addresses.find(
    ({ role, ip = '' }) => role === 'external' && familyOf(ip) === 'ipv4',
  );
  const tier = address?.extra?.['networkTier'];
  if (networkTier && typeof tier === 'string' && tier !== networkTier) {
    write.warn(`Address ${address?.name} is of tier ${tier}, so network_tier was not applied.`);
  }
}
