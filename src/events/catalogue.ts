/** Lists every event with its tag, its text and the fields of its payload. */
import type { MapIds } from '../base/scope.ts';
import { RESOURCE_EVENTS } from './resource-events.ts';

/** An argument of a function, as it was written. */
type Argument =
  | 'algorithm'
  | 'allow'
  | 'cidr'
  | 'description'
  | 'disk_name'
  | 'healthchecks'
  | 'healthy_threshold'
  | 'interval'
  | 'member'
  | 'members'
  | 'mode'
  | 'network'
  | 'path'
  | 'port'
  | 'ports'
  | 'protocol'
  | 'timeout'
  | 'unhealthy_threshold'
  | 'host';

/** A field has one meaning and one type, whichever event carries it. */
interface Fields extends Record<Argument, string | null> {
  name: string;
  profile: string;
  /** `alias:driver`, unless salt-cloud's driver gives only its own name. */
  provider: string;
  driver: string;
  location: string;
  instance_id: string;
  ip_address: string;
  tags: Record<string, string>;
  /** The machine as the cloud describes it. */
  data: readonly unknown[];
  /** The driver's id of a load balancer. */
  load_balancer: string;
  /** Counts from 1. */
  attempt: number;
  volumes: readonly unknown[];
  public_ips: readonly string[];
  private_ips: readonly string[];
  /** The names of fields, without their values. */
  changes: readonly string[];
  kind: string;
  error: string;
  reason: string;
  /** salt-cloud nests the name in the events of an address, and in no other. */
  region: { name: string } | string;
  address: string;
  image: string | null;
  snapshot: string | null;
  /** The size in GB. */
  size: string;
  boot: boolean;
  host: string;
  /** What a request or a deploy is about to do. It never holds a key, a password or a script's text. */
  kwargs: Record<string, unknown>;
  action: string;
  machines: number;
  requested_by: string;
  status: string;
  playbook: string;
  task: string;
  /** The names of the machines that a playbook is limited to. */
  batch: readonly string[];
  /** The name of a held map. */
  map: string;
  /** Only the fields are named, since their values may be secret. */
  drift: readonly { field: string; remedy: string }[];
  counts: Partial<Record<string, number>>;
}

export interface CatalogueEntry {
  /** NAME stands for the payload's `name`, and ID for its `run`. */
  tag: string;
  /** The payload's `event`. NAME and HOST stand for those fields. */
  text: string;
  fields: readonly (keyof Fields)[];
  optional?: readonly (keyof Fields)[];
}

const MACHINE = ['name', 'profile', 'provider', 'driver'] as const;
const ADDRESS = ['name', 'region'] as const;
const NEW_DISK = ['name', 'location', 'image', 'snapshot'] as const;

/** Scripts are written against these tags, texts and fields: an event may only gain fields. */
export const CATALOGUE = {
  'machine.creating': { tag: 'salt/cloud/NAME/creating', text: 'create instance', fields: MACHINE },
  'machine.requesting': {
    tag: 'salt/cloud/NAME/requesting',
    text: 'requesting instance',
    fields: [...MACHINE, 'location', 'attempt'],
    optional: ['kwargs'],
  },
  'machine.waiting_for_spot': {
    tag: 'salt/cloud/NAME/waiting_for_spot',
    text: 'waiting for spot instance',
    fields: ['name'],
  },
  'machine.querying': {
    tag: 'salt/cloud/NAME/querying',
    text: 'querying instance',
    fields: ['name', 'instance_id'],
  },
  'machine.query_reactor': {
    tag: 'salt/cloud/NAME/query_reactor',
    text: 'instance queried',
    fields: ['name', 'data'],
  },
  'machine.tagging': {
    tag: 'salt/cloud/NAME/tagging',
    text: 'setting tags',
    fields: ['name', 'tags'],
  },
  'machine.waiting_for_ssh': {
    tag: 'salt/cloud/NAME/waiting_for_ssh',
    text: 'waiting for ssh',
    fields: ['name', 'ip_address'],
  },
  'machine.ssh_ready_reactor': {
    tag: 'salt/cloud/NAME/ssh_ready_reactor',
    text: 'ssh is available',
    fields: ['name', 'ip_address'],
  },
  'machine.attaching_volumes': {
    tag: 'salt/cloud/NAME/attaching_volumes',
    text: 'attaching volumes',
    fields: ['name', 'volumes'],
  },
  'machine.deploying': {
    tag: 'salt/cloud/NAME/deploying',
    text: 'executing deploy script',
    fields: ['name', 'kwargs'],
  },
  'machine.deploy_script': {
    tag: 'salt/cloud/NAME/deploy_script',
    text: 'NAME has been deployed at HOST',
    fields: ['name', 'host'],
  },
  'machine.created': {
    tag: 'salt/cloud/NAME/created',
    text: 'created instance',
    fields: [...MACHINE, 'location', 'public_ips', 'private_ips'],
    optional: ['instance_id', 'volumes'],
  },
  'machine.failed': {
    tag: 'salt/cloud/NAME/failed',
    text: 'instance failed',
    fields: ['name', 'provider', 'driver', 'kind', 'error'],
    optional: ['profile'],
  },
  'machine.deleting': {
    tag: 'salt/cloud/NAME/deleting',
    text: 'delete instance',
    fields: ['name'],
  },
  'machine.deleted': { tag: 'salt/cloud/NAME/deleted', text: 'delete instance', fields: ['name'] },
  'machine.destroying': {
    tag: 'salt/cloud/NAME/destroying',
    text: 'destroying instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.destroyed': {
    tag: 'salt/cloud/NAME/destroyed',
    text: 'destroyed instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.starting': {
    tag: 'salt/cloud/NAME/starting',
    text: 'start instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.started': {
    tag: 'salt/cloud/NAME/started',
    text: 'start instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.stopping': {
    tag: 'salt/cloud/NAME/stopping',
    text: 'stop instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.stopped': {
    tag: 'salt/cloud/NAME/stopped',
    text: 'stop instance',
    fields: ['name'],
    optional: ['instance_id'],
  },
  'machine.rebooting': {
    tag: 'salt/cloud/NAME/rebooting',
    text: 'reboot instance',
    fields: ['name'],
  },
  'machine.rebooted': {
    tag: 'salt/cloud/NAME/rebooted',
    text: 'reboot instance',
    fields: ['name'],
  },
  'machine.existing': {
    tag: 'cloudctl/machine/NAME/existing',
    text: 'instance exists',
    fields: ['name', 'location'],
  },
  'machine.updated': {
    tag: 'cloudctl/machine/NAME/updated',
    text: 'instance updated',
    fields: ['name', 'location', 'changes'],
  },
  'machine.adopted': {
    tag: 'cloudctl/machine/NAME/adopted',
    text: 'instance adopted',
    fields: ['name', 'location'],
  },
  'machine.restored': {
    tag: 'cloudctl/machine/NAME/restored',
    text: 'instance restored',
    fields: ['name', 'location'],
  },
  'machine.draining': {
    tag: 'cloudctl/machine/NAME/draining',
    text: 'instance draining',
    fields: ['name', 'reason'],
  },
  'machine.ready': {
    tag: 'cloudctl/machine/NAME/ready',
    text: 'instance ready',
    fields: ['name', 'location', 'public_ips', 'private_ips'],
  },
  'machine.not_ready': {
    tag: 'cloudctl/machine/NAME/not_ready',
    text: 'instance not ready',
    fields: ['name', 'error'],
  },
  'machine.joined': {
    tag: 'cloudctl/machine/NAME/joined',
    text: 'joined load balancer',
    fields: ['name', 'load_balancer'],
  },
  'machine.left': {
    tag: 'cloudctl/machine/NAME/left',
    text: 'left load balancer',
    fields: ['name', 'load_balancer'],
  },
  'machine.absent': {
    tag: 'cloudctl/machine/NAME/absent',
    text: 'instance absent',
    fields: ['name'],
  },
  'machine.cancelled': {
    tag: 'cloudctl/machine/NAME/cancelled',
    text: 'instance cancelled',
    fields: ['name', 'reason'],
  },
  'address.creating': {
    tag: 'salt/cloud/address/creating',
    text: 'create address',
    fields: ADDRESS,
    optional: ['address'],
  },
  'address.created': {
    tag: 'salt/cloud/address/created',
    text: 'created address',
    fields: [...ADDRESS, 'address'],
  },
  'address.deleting': {
    tag: 'salt/cloud/address/deleting',
    text: 'delete address',
    fields: ADDRESS,
  },
  'address.deleted': {
    tag: 'salt/cloud/address/deleted',
    text: 'deleted address',
    fields: ADDRESS,
  },
  'disk.creating': { tag: 'salt/cloud/disk/creating', text: 'create disk', fields: NEW_DISK },
  'disk.created': { tag: 'salt/cloud/disk/created', text: 'created disk', fields: NEW_DISK },
  'disk.deleting': {
    tag: 'salt/cloud/disk/deleting',
    text: 'delete disk',
    fields: ['name', 'location'],
    optional: ['size'],
  },
  'disk.deleted': {
    tag: 'salt/cloud/disk/deleted',
    text: 'deleted disk',
    fields: ['name', 'location'],
    optional: ['size'],
  },
  ...RESOURCE_EVENTS,
  'playbook.started': {
    tag: 'cloudctl/playbook/NAME/started',
    text: 'playbook started',
    fields: ['name'],
  },
  'playbook.batch_started': {
    tag: 'cloudctl/playbook/NAME/batch_started',
    text: 'playbook started for a batch',
    fields: ['name', 'batch'],
  },
  'playbook.batch_finished': {
    tag: 'cloudctl/playbook/NAME/batch_finished',
    text: 'playbook finished for a batch',
    fields: ['name', 'batch', 'status'],
    optional: ['error'],
  },
  'machine.playbook': {
    tag: 'cloudctl/machine/NAME/playbook',
    text: 'playbook result',
    fields: ['name', 'playbook', 'status', 'counts'],
    optional: ['task', 'error'],
  },
  'playbook.finished': {
    tag: 'cloudctl/playbook/NAME/finished',
    text: 'playbook finished',
    fields: ['name', 'status', 'counts'],
    optional: ['error'],
  },
  'machine.drifted': {
    tag: 'cloudctl/machine/NAME/drifted',
    text: 'instance drifted',
    fields: ['name', 'map', 'reason', 'drift'],
  },
  'machine.drift_cleared': {
    tag: 'cloudctl/machine/NAME/drift_cleared',
    text: 'drift cleared',
    fields: ['name', 'map'],
  },
  'machine.preempted': {
    tag: 'cloudctl/machine/NAME/preempted',
    text: 'instance preempted',
    fields: ['name', 'map', 'location'],
  },
  'reconcile.failed': {
    tag: 'cloudctl/reconcile/NAME/failed',
    text: 'reconciling failed',
    fields: ['name', 'error'],
  },
  'reconcile.recovered': {
    tag: 'cloudctl/reconcile/NAME/recovered',
    text: 'reconciling recovered',
    fields: ['name'],
  },
  'reconcile.paused': {
    tag: 'cloudctl/reconcile/NAME/paused',
    text: 'reconciling paused',
    fields: ['name', 'requested_by'],
  },
  'reconcile.resumed': {
    tag: 'cloudctl/reconcile/NAME/resumed',
    text: 'reconciling resumed',
    fields: ['name', 'requested_by'],
  },
  'run.started': {
    tag: 'cloudctl/run/ID/started',
    text: 'run started',
    fields: ['action', 'machines', 'requested_by'],
    optional: ['reason'],
  },
  'run.finished': {
    tag: 'cloudctl/run/ID/finished',
    text: 'run finished',
    fields: ['action', 'status', 'counts'],
  },
} as const satisfies Record<string, CatalogueEntry>;

type Catalogue = typeof CATALOGUE;
export type EventType = keyof Catalogue;

type OptionalFields<Definition> = Definition extends {
  optional: readonly (infer Key extends keyof Fields)[];
}
  ? Partial<Pick<Fields, Key>>
  : unknown;

/** Each event's payload, as its publisher gives it. */
export type EventPayloads = {
  [Type in EventType]: { run: string; maps?: MapIds } & Pick<
    Fields,
    Catalogue[Type]['fields'][number]
  > &
    OptionalFields<Catalogue[Type]>;
};
