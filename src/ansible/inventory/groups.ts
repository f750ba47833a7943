import type { Place } from '../../base/diagnostic.ts';
import { groupNameProblem, toGroupName } from '../../config/keys/ansible-names.ts';
import type { Findings } from './findings.ts';
import type { Group, Variables } from './inventory.ts';

const NAMING_FACTS = ['provider', 'profile', 'location', 'state'];
const CLUSTER_CHILDREN = ['kube_control_plane', 'kube_node', 'calico_rr'];

/** A group that is named after a value. */
export interface Derived {
  /** The group's name before it is made valid for Ansible. */
  text: string;
  /** The value, for messages. Values differ if their origins do. */
  origin: string;
}

export function automaticGroupsOf(facts: Variables): Derived[] {
  const single = (kind: string, value: unknown): Derived[] =>
    typeof value === 'string' && value !== ''
      ? [{ text: `${kind}_${value}`, origin: `${kind} ${JSON.stringify(value)}` }]
      : [];
  return [
    ...NAMING_FACTS.flatMap((fact) => single(fact, facts[fact])),
    ...(facts.tags as string[]).flatMap((tag) => single('tag', tag)),
    ...Object.entries(facts.labels as Record<string, string>).map(([key, value]) => ({
      text: value === '' ? `label_${key}` : `label_${key}_${value}`,
      origin: `label ${JSON.stringify(`${key}=${value}`)}`,
    })),
  ];
}

/** Finds the names to which several values come, each with a sentence that says so. */
export function findCollisions(groups: Derived[]): Map<string, string> {
  const origins = new Map<string, string>();
  const collisions = new Map<string, string>();
  for (const { text, origin } of groups) {
    const name = toGroupName(text);
    const first = origins.get(name) ?? origin;
    origins.set(name, first);
    if (first === origin || collisions.has(name)) continue;
    collisions.set(name, `The group "${name}" would merge ${first} with ${origin}.`);
  }
  return collisions;
}

/** Gathers groups. Hosts must join in the inventory's order. */
export class Groups {
  private readonly groups = new Map<
    string,
    { hosts: Set<string>; children: Set<string>; at?: Place }
  >();

  addHost(name: string, host: string, at?: Place): void {
    this.open(name, at).hosts.add(host);
  }

  addChild(name: string, child: string, at?: Place): void {
    this.open(name, at).children.add(child);
  }

  finish(hosts: ReadonlySet<string>, findings: Findings): Map<string, Group> {
    for (const child of CLUSTER_CHILDREN) {
      if (this.groups.has(child)) this.addChild('k8s_cluster', child);
    }
    for (const name of ['all', 'ungrouped', ...this.groups.keys()]) {
      if (!hosts.has(name)) continue;
      const detail = `"${name}" names a host and a group, and Ansible would drop the host's variables. Rename one.`;
      findings.error('Name clash', detail, undefined, this.groups.get(name)?.at);
    }

    const groups = new Map<string, Group>();
    for (const [name, group] of this.groups) {
      groups.set(name, { hosts: [...group.hosts], children: [...group.children] });
    }
    for (const [name, { at }] of this.groups) {
      const isLoop = descendantsOf(groups, name).has(name);
      const problem = isLoop
        ? `The group "${name}" would be inside itself.`
        : groupNameProblem(name);
      if (problem) findings.error('Invalid group', problem, undefined, at);
    }
    return groups;
  }

  private open(name: string, at: Place | undefined) {
    const group = this.groups.get(name) ?? { hosts: new Set(), children: new Set(), at };
    this.groups.set(name, group);
    return group;
  }
}

function descendantsOf(groups: Map<string, Group>, name: string): Set<string> {
  const found = new Set(groups.get(name)?.children);
  // A Set's iterator also visits what is added on the way.
  for (const child of found) groups.get(child)?.children.forEach((one) => found.add(one));
  return found;
}

/** Returns the hosts of a group and of its children. */
export function hostsIn(groups: Map<string, Group>, name: string): Set<string> {
  const names = [name, ...descendantsOf(groups, name)];
  return new Set(names.flatMap((one) => groups.get(one)?.hosts ?? []));
}
