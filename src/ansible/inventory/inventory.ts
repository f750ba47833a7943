import type { SshRoute } from '../../config/model/deploy.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Target } from '../../plan/plan.ts';

/** Plain data, in which a string that Ansible must not evaluate is a `Literal`. */
export type Variables = Record<string, unknown>;

/** As the host's variables have it in the end, so `host_vars` and `compose` count. */
export interface HostConnection extends Omit<
  SshRoute,
  'host' | 'interface' | 'family' | 'faults' | 'connectTimeout'
> {
  /** Absent when it is unknown. It is never guessed. */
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
  /** In the order of the inventory's hosts. */
  hosts: string[];
  children: string[];
}

export interface HostInventory {
  /** In the map's order, or else by name. */
  hosts: Host[];
  /** Without `all` and `ungrouped`. */
  groups: Map<string, Group>;
  warnings: string[];
}
