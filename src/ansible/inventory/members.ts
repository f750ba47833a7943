/** Which machines are the hosts of an inventory. */
import type { HostSettings } from '../../config/inventory/profile.ts';
import type { MachineSpec, Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { groupByName } from '../../plan/identity.ts';
import { twinFailure } from '../../plan/knowledge.ts';
import type { Target } from '../../plan/plan.ts';
import type { Findings } from './findings.ts';

/** Ansible reads ":" as a port and "[" as a range, and ssh reads "*" and "!" as patterns. */
const HOST_NAME = /^(?!__ansible_)\w[\w.-]*$/;
/** A host of such a name would get the tasks that a playbook means for the controller. */
const CONTROLLER_NAMES = new Set(['localhost', '127.0.0.1']);

const isHostName = (name: string): boolean => HOST_NAME.test(name) && !CONTROLLER_NAMES.has(name);

export interface InventoryListing {
  /** The first of those that point at the account. */
  provider: Pick<Provider, 'alias' | 'driver' | 'account'>;
  machines: Machine[];
  /** Says why the listing failed or is partial, if it is. */
  problem?: string;
}

export interface Member {
  target: Target;
  machine: Machine;
  /** The settings are absent when the files do not know the machine. */
  settings?: HostSettings;
}

export function membersOfMap(
  specs: MachineSpec[],
  listings: InventoryListing[],
  findings: Findings,
) {
  const accounts = new Map(
    listings.map(({ provider, machines, problem }) => [
      provider.account,
      { named: groupByName(machines), problem },
    ]),
  );
  return specs.flatMap((spec): Member[] => {
    const { name, provider, driver, account, at } = spec;
    const { named, problem } = accounts.get(account) ?? {};
    const [machine, ...twins] = named?.get(name) ?? [];
    if (!isHostName(name)) {
      findings.error('Invalid host name', `Ansible cannot take "${name}".`, undefined, at);
    } else if (!machine && problem) {
      findings.error('Provider not listed', problem);
    } else if (!machine) {
      findings.warn('A machine of the map does not exist, and is left out.', name);
    } else if (twins.length > 0) {
      findings.error('Ambiguous host', twinFailure([machine, ...twins]).message);
    } else {
      return [{ target: { name, provider, driver, account }, machine, settings: spec }];
    }
    return [];
  });
}

export function membersOfClouds(
  listings: InventoryListing[],
  settingsOf: (profile: string) => HostSettings | undefined,
  findings: Findings,
): Member[] {
  const members = new Map<string, Member>();
  for (const { provider, machines, problem } of listings) {
    if (problem) findings.error('Provider not listed', problem);
    const { alias, driver, account } = provider;

    for (const [name, [machine, ...twins]] of groupByName(machines)) {
      if (!machine) continue;
      if (!isHostName(name)) {
        const message = 'A machine is left out, since Ansible cannot take its name.';
        findings.warn(message, JSON.stringify(name));
        continue;
      }
      if (twins.length > 0)
        findings.error('Ambiguous host', twinFailure([machine, ...twins]).message);
      const other = members.get(name)?.target.provider;
      if (other !== undefined) {
        const detail = `Providers "${other}" and "${alias}" have machines of one name. Rename one, or choose the hosts with a map.`;
        findings.error('Ambiguous host', detail, name);
      }
      const ofProfile = machine.profile === undefined ? undefined : settingsOf(machine.profile);
      const settings = ofProfile?.account === account ? ofProfile : undefined;
      const target = { name, provider: settings?.provider ?? alias, driver, account };
      members.set(name, { target, machine, settings });
    }
  }
  const { compare } = new Intl.Collator('en', { numeric: true });
  return [...members.values()].sort((a, b) => compare(a.target.name, b.target.name));
}
