/** Finds out what a credential may do, by reads and by dry runs, which change nothing. */
import type { AccessReport } from '../contract/driver.ts';
import { isFailure } from '../contract/errors.ts';
import type { Action, Input } from './api/actions.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { filtersOf } from './api/filters.ts';
import { launchRequest } from './launch/request.ts';
import { resolve } from './launch/resolve.ts';
import type { Lookups } from './lookups.ts';
import { LIVE_STATES } from './machine.ts';
import { MARKS, resourceTags, tagList } from './tags/marks.ts';
import type { Ec2Resources } from './resources.ts';
import type { Spec } from './settings.ts';

const POLICY = "Attach docs/ec2-policy.json of cloudctl's package to the credential.";
const UNCHECKED = 'A dry run cannot show the right to change, stop or destroy machines.';
/** A dry run makes nothing that this could mark. */
const TOKEN = 'dry-run';

const READS = {
  DescribeImages: 'find images',
  DescribeInstanceTypes: 'check sizes',
  DescribeAvailabilityZones: 'check zones',
  DescribeVpcs: 'find the default VPC',
  DescribeSubnets: 'find subnets',
  DescribeSecurityGroups: 'find security groups',
  DescribeVolumes: 'find volumes that a machine has left',
  DescribeNetworkInterfaces: 'find network interfaces',
  DescribeAddresses: 'find Elastic IPs',
};
const OPTIONAL_READS = {
  DescribeRegions: 'find machines in regions that the files do not name',
  DescribeAccountAttributes: 'check quotas before a run',
};

export class AccessCheck {
  private readonly api: Ec2Api;
  private readonly lookups: Lookups;
  private readonly resources: Ec2Resources;
  private readonly granted = new Set<string>();
  private readonly denied: AccessReport['denied'] = [];
  private readonly untried: string[] = [];

  constructor(api: Ec2Api, lookups: Lookups, resources: Ec2Resources) {
    this.api = api;
    this.lookups = lookups;
    this.resources = resources;
  }

  async report(location: string, specs: Spec[]): Promise<AccessReport> {
    const region = this.api.in(location);
    const Filters = filtersOf({ 'tag-key': MARKS.managed, 'instance-state-name': LIVE_STATES });
    const managed = await this.probe('DescribeInstances', 'see which machines exist', () =>
      region.list('DescribeInstances', { Filters }),
    );

    let isHonoured = true;
    for (const [action, neededTo] of Object.entries({ ...READS, ...OPTIONAL_READS })) {
      const answer = await this.dryRun(location, action as keyof typeof READS, {}, neededTo);
      if (answer === false) isHonoured = false;
    }
    // An imitation of EC2 that ignores DryRun would carry the writes out.
    if (isHonoured && this.denied.every(({ isOptional }) => isOptional))
      await this.tryWrites(specs);
    else this.untried.push('No launch was tried.');

    return {
      granted: [...this.granted],
      denied: this.denied,
      unchecked: [UNCHECKED, ...this.untried].join(' '),
      hasManagedMachines: Boolean(managed?.length),
    };
  }

  private async tryWrites(specs: Spec[]): Promise<void> {
    for (const spec of new Map(specs.map((one) => [one.profile, one])).values()) {
      await this.tryLaunch(spec);
    }
    const addressed = specs.find(({ addresses }) => addresses.some(({ name }) => name));
    if (!addressed) return;
    const Tags = tagList(resourceTags({ machine: addressed.name, write: TOKEN }));
    await this.dryRun(
      addressed.settings.region,
      'AllocateAddress',
      { TagSpecifications: [{ ResourceType: 'elastic-ip', Tags }] },
      'allocate Elastic IPs',
    );
  }

  /** Leaves out what an existing machine may hold, and the user data, which no policy can judge. */
  private async tryLaunch(wanted: Spec): Promise<void> {
    const { settings, profile, locations } = wanted;
    const [location = settings.region] = locations;
    const interfaces = settings.interfaces.some(({ id }) => id) ? [] : settings.interfaces;
    const spec = {
      ...wanted,
      settings: { ...settings, interfaces, volumes: [], userData: undefined },
    };
    try {
      const resolution = await resolve(this.lookups, this.resources, spec, location);
      const request = launchRequest({ spec, location, resolution, token: TOKEN });
      await this.dryRun(location, 'RunInstances', request, `launch the profile "${profile}"`);
    } catch (error) {
      if (!isFailure(error, 'not-found', 'invalid', 'conflict', 'denied')) throw error;
      this.untried.push(`No launch of the profile "${profile}" was tried: ${error.message}`);
    }
  }

  private dryRun<A extends Action>(location: string, action: A, input: Input<A>, neededTo: string) {
    return this.probe(action, neededTo, () => this.api.in(location).dryRun(action, input));
  }

  /** Resolves to undefined if the call is denied. */
  private async probe<T>(action: Action, neededTo: string, call: () => Promise<T>) {
    const permission = `ec2:${action}`;
    try {
      const answer = await call();
      this.granted.add(permission);
      return answer;
    } catch (error) {
      if (!isFailure(error, 'denied')) throw error;
      // A launch may be denied for want of another right, such as that to pass its role.
      const lacking = /to perform:? (\w+:\w+)/.exec(error.message)?.[1] ?? permission;
      const said = error.message.replace(` ${error.details.remedy}`, '');
      const remedy = `${POLICY} AWS says: ${said}`;
      this.denied.push({
        permission: lacking,
        neededTo,
        remedy,
        isOptional: action in OPTIONAL_READS,
      });
      return undefined;
    }
  }
}
