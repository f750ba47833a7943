/** The events of functions and actions, which salt-cloud fires in pairs around each change. */

const STAGES = {
  create: ['creating', 'created'],
  delete: ['deleting', 'deleted'],
  attach: ['attaching', 'attached'],
  detach: ['detaching', 'detached'],
} as const;

type Verb = keyof typeof STAGES;

/** `opening` replaces the verb in the first event's text, where salt-cloud is irregular. */
function pair<Kind extends string, Of extends Verb, const Fields extends readonly string[]>(
  [kind, noun]: readonly [Kind, string],
  verb: Of,
  fields: Fields,
  opening: string = verb,
) {
  const [before, after] = STAGES[verb];
  return {
    [`${kind}.${before}`]: {
      tag: `salt/cloud/${kind}/${before}`,
      text: `${opening} ${noun}`,
      fields,
    },
    [`${kind}.${after}`]: { tag: `salt/cloud/${kind}/${after}`, text: `${after} ${noun}`, fields },
  } as Record<
    `${Kind}.${(typeof STAGES)[Of][number]}`,
    { tag: string; text: string; fields: Fields }
  >;
}

const DISK = ['disk', 'disk'] as const;
const NETWORK = ['net', 'network'] as const;
const SUBNETWORK = ['subnet', 'subnetwork'] as const;
const FIREWALL = ['firewall', 'firewall'] as const;
const HEALTH_CHECK = ['healthcheck', 'health_check'] as const;
const BALANCER = ['loadbalancer', 'load_balancer'] as const;
const SNAPSHOT = ['snapshot', 'snapshot'] as const;

export const RESOURCE_EVENTS = {
  ...pair(DISK, 'attach', ['name', 'disk_name', 'mode', 'boot']),
  ...pair(DISK, 'detach', ['name', 'disk_name']),
  ...pair(SNAPSHOT, 'create', ['name', 'disk_name']),
  ...pair(SNAPSHOT, 'delete', ['name']),
  ...pair(NETWORK, 'create', ['name', 'cidr', 'description', 'mode'], 'creating'),
  ...pair(NETWORK, 'delete', ['name'], 'deleting'),
  ...pair(SUBNETWORK, 'create', ['name', 'network', 'cidr', 'region', 'description']),
  ...pair(SUBNETWORK, 'delete', ['name', 'region'], 'deleting'),
  ...pair(FIREWALL, 'create', ['name', 'network', 'allow']),
  ...pair(FIREWALL, 'delete', ['name']),
  ...pair(HEALTH_CHECK, 'create', [
    'name',
    'host',
    'path',
    'port',
    'interval',
    'timeout',
    'unhealthy_threshold',
    'healthy_threshold',
  ]),
  ...pair(HEALTH_CHECK, 'delete', ['name']),
  ...pair(BALANCER, 'create', [
    'name',
    'region',
    'ports',
    'members',
    'protocol',
    'algorithm',
    'healthchecks',
    'address',
  ]),
  ...pair(BALANCER, 'delete', ['name']),
  ...pair(BALANCER, 'attach', ['name', 'member']),
  ...pair(BALANCER, 'detach', ['name', 'member']),
};
