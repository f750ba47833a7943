import type { SshRoute } from '../../config/model/deploy.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Target } from '../../plan/plan.ts';

/** Plain data, in which a string that Ansible must not evaluate is a `Literal`. */
export type Variables = Record<string, unknown>;

/** How a host is reached according to its final variables, so `host_vars` and `compose` count. */
export interface HostConnection extends Omit<
  SshRoute,
  'host' | 'interface' | 'family' | 'faults' | 'connectTimeout'
> {
  /** The address is absent when it is unknown. It is never guessed. */
  address?: string;
}

export interface Host {
  name: string;
  target: Target;
  machine: Machine;
  variables: Variables;
  connection: HostConnection;
}

export interface Group {
  /** The hosts' names, in the order of the inventory's hosts. */
  hosts: string[];
  children: string[];
}

export interface HostInventory {
  /** The hosts, in the map's order, or by name if there is no map. */
  hosts: Host[];
  /** The groups by name, without `all` and `ungrouped`. */
  groups: Map<string, Group>;
  warnings: string[];
}
