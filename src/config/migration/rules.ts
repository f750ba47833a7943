/** What cloudctl does otherwise than salt-cloud, for a machine whose settings are valid in both. */
import type { Place } from '../../base/diagnostic.ts';
import { childOf, isNull, stringOf, type Mapping, type Node } from '../yaml/tree.ts';

export interface SaltDifference {
  summary: string;
  detail: string;
}

export interface MachineRule extends SaltDifference {
  /** Absent for a rule of every driver. */
  driver?: string;
  /** The lines of a machine's merged settings that the difference concerns. */
  find(record: Mapping): (Node | undefined)[];
}

const VERSIONED_IMAGE = /-v\d{8}\w*$/;
const NO_ADDRESS_NAME = /^(ephemeral|none)$/i;

const isOn = (node: Node | undefined) => node?.kind === 'scalar' && node.value === true;
const isOff = (node: Node | undefined) => node?.kind === 'scalar' && node.value === false;

function valueOf(record: Mapping, key: string): Node | undefined {
  const node = record.entries.get(key);
  return node && !isNull(node) ? node : undefined;
}

const isDeployed = (record: Mapping) => !isOff(valueOf(record, 'deploy'));

const set =
  (...keys: string[]) =>
  (record: Mapping) =>
    keys.map((key) => valueOf(record, key));

const where = (key: string, test: (node: Node) => boolean) => (record: Mapping) =>
  set(key)(record).filter((node) => node && test(node));

const whenDeployed = (find: MachineRule['find']) => (record: Mapping) =>
  isDeployed(record) ? find(record) : [];

/** For what concerns every deploy: the line of `key` if there is one, else the profile's. */
const everyDeploy = (key: string) => whenDeployed((record) => [valueOf(record, key) ?? record]);

/** A Proxmox parameter, in either dialect. */
const parameterOf = (record: Mapping, key: string) =>
  childOf(valueOf(record, 'create'), key) ?? valueOf(record, key);

const isNewContainer = (record: Mapping) =>
  stringOf(valueOf(record, 'technology')) === 'lxc' &&
  (parameterOf(record, 'ostemplate') ?? valueOf(record, 'image')) !== undefined;

/** Only the Proxmox dialect without mappings had a password login. */
function reliedOnApiPassword(record: Mapping): boolean {
  const hasMapping = ['create', 'clone'].some((key) => valueOf(record, key)?.kind === 'mapping');
  if (hasMapping || valueOf(record, 'password')) return false;
  const hasKey = set('ssh_keyfile', 'key_filename', 'ssh_password')(record).some(Boolean);
  return isNewContainer(record) || (isDeployed(record) && !hasKey);
}

export const placesOf = (rule: MachineRule, record: Mapping): Place[] =>
  rule.find(record).flatMap((node) => node?.at ?? []);

export const MACHINE_RULES: MachineRule[] = [
  {
    summary: 'The image may be another',
    detail:
      'salt-cloud took the newest image whose name starts with this word, even a deprecated or an ' +
      'ARM one. cloudctl takes an exact name, then a family, then an active image for the ' +
      "size's processor. Write a full image name to pin one.",
    driver: 'gce',
    find: where('image', (node) => {
      const image = stringOf(node) ?? '/';
      return !image.includes('/') && !VERSIONED_IMAGE.test(image);
    }),
  },
  {
    summary: 'The boot disk is deleted as asked',
    detail:
      'salt-cloud read "delete_boot_pd" from the profile alone, when it destroyed a machine. ' +
      'cloudctl honours it in a provider and a map too, and records it on a new machine, so a ' +
      'later edit does not reach that machine.',
    driver: 'gce',
    find: where('delete_boot_pd', isOn),
  },
  {
    summary: 'Volumes are made',
    detail:
      'salt-cloud crashed on "volumes" once the machine existed. cloudctl creates and attaches ' +
      'these disks. They are billed, and outlive the machine unless they set "auto_delete".',
    driver: 'gce',
    find: set('volumes'),
  },
  {
    summary: 'A failed create releases its new address',
    detail:
      'salt-cloud kept an address that it had reserved for a machine that then failed. cloudctl ' +
      'releases it. An address that existed before, or has served a machine, stays.',
    driver: 'gce',
    find: where('external_ip', (node) => !NO_ADDRESS_NAME.test(stringOf(node) ?? 'none')),
  },
  {
    summary: "The provider's password reaches no guest",
    detail:
      'salt-cloud gave it to a container as that of root, and tried it over SSH. cloudctl keeps it ' +
      'for the API. If you relied on that, set "password" or a key in the profile.',
    driver: 'proxmox',
    find: (record) => (reliedOnApiPassword(record) ? [record] : []),
  },
  {
    summary: 'The container is unprivileged',
    detail:
      'salt-cloud left that to the server, and up to Proxmox VE 8 got a privileged one. Set ' +
      '"unprivileged: 0" to keep that.',
    driver: 'proxmox',
    find: (record) =>
      isNewContainer(record) && !parameterOf(record, 'unprivileged')
        ? [valueOf(record, 'technology')]
        : [],
  },
  {
    summary: 'Requirements are waited for',
    detail:
      'In salt-cloud "requires" only sorted a map. cloudctl waits for the required machines, ' +
      'under -P too, and skips a machine whose requirement failed.',
    find: where('requires', (node) => node.kind !== 'sequence' || node.items.length > 0),
  },
  {
    summary: 'Host keys are checked',
    detail:
      'salt-cloud uploaded the minion key to whatever answered. cloudctl checks the host key of ' +
      'each connection, and pins it on first use where none is known. A changed key fails the deploy.',
    find: everyDeploy('known_hosts_file'),
  },
  {
    summary: 'An accepted minion key is never replaced',
    detail:
      'salt-cloud overwrote the key of any minion with the same id. cloudctl fails that machine ' +
      'instead. Remove a stale key with "salt-key -d ID".',
    find: everyDeploy('minion'),
  },
  {
    summary: 'A failed deploy is tried again',
    detail:
      'salt-cloud called a half-deployed machine "Already running." cloudctl exits 1, and the ' +
      'next run deploys to that machine again, so a script must be safe to repeat.',
    find: whenDeployed(set('script', 'deploy_command', 'preflight_cmds')),
  },
  {
    summary: 'A failing inline_script fails the machine',
    detail:
      'salt-cloud ignored the exit status of these commands. Add "|| true" to one that may fail.',
    find: set('inline_script'),
  },
  {
    summary: 'file_map leaves directories to their owners',
    detail:
      'salt-cloud gave each target directory, even /etc, to the login user. cloudctl does not. ' +
      'Add a chown to "preflight_cmds" if you relied on that.',
    find: whenDeployed(set('file_map')),
  },
  {
    summary: 'The jump host is used',
    detail:
      'salt-cloud could not deploy through "gateway", and on GCE ignored a top-level ' +
      '"ssh_gateway". cloudctl connects through this host. Remove the key to connect directly.',
    find: whenDeployed(set('gateway', 'ssh_gateway')),
  },
  {
    summary: 'ssh_connect_timeout takes effect',
    detail: 'On GCE, salt-cloud ignored it and waited 900 s for SSH. cloudctl waits this long.',
    driver: 'gce',
    find: whenDeployed(set('ssh_connect_timeout')),
  },
  {
    summary: 'Typed flags win',
    detail:
      'In salt-cloud, these keys beat --no-deploy and --script-args. In cloudctl the flag does.',
    find: (record) => [
      ...where('deploy', isOn)(record),
      ...whenDeployed(set('script_args'))(record),
    ],
  },
  {
    summary: 'local_master concerns this machine alone',
    detail:
      'In salt-cloud it stuck for every later machine of the map. Set it on each one whose key ' +
      'this host is to accept.',
    find: whenDeployed((record) =>
      [childOf(valueOf(record, 'minion'), 'local_master')].filter(isOn),
    ),
  },
];

/** Keys that did something in salt-cloud and are accepted but ignored, with what they did. */
export const IDLE_KEYS: Record<string, string> = {
  update_cachedir: 'cloudctl keeps no cache of nodes',
  diff_cache_events: 'cloudctl keeps no cache of nodes, and fires no cache events',
  cache_event_strip_fields: 'cloudctl fires no cache events',
  file_transport: 'files go over SFTP, or through "cat" where a host has none',
  hard_timeout: '"ssh_connect_timeout" and "deploy_timeout" bound a deploy',
  ssh_gateway_command: 'the jump host forwards the connection itself',
  extension_modules: "Salt's Python cloud modules are not loaded",
  module_dirs: "Salt's Python cloud modules are not loaded",
};
