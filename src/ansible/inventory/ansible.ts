import type { Inventory, Variables } from './inventory.ts';

export interface AnsibleInventory {
  _meta: { hostvars: Record<string, Variables>; warnings: string[] };
  [group: string]: object;
}

/** What an inventory script prints, once `JSON.stringify` has wrapped each Literal. */
export function toAnsibleJson({ hosts, groups, warnings }: Inventory): AnsibleInventory {
  const hostvars = Object.fromEntries(hosts.map(({ name, variables }) => [name, variables]));
  const entries = [...groups].map(([name, group]) => [
    name,
    group.children.length > 0 ? group : { hosts: group.hosts },
  ]);
  return {
    // Ansible orders hosts as it first meets them.
    all: { hosts: hosts.map(({ name }) => name) },
    ...Object.fromEntries(entries),
    _meta: { hostvars, warnings },
  };
}
