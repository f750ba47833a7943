/**
 * These rules say where cloudctl differs from salt-cloud's EC2 driver, for `validate` to tell those
 * who migrate.
 */
import type { DriverMigration, SettingsView } from '../../config/model/migration.ts';

/** Other drivers, AWS's own tools and Salt's actions have these names for the driver's keys. */
const OTHER_NAMES = {
  region: 'location',
  zone: 'availability_zone',
  instance_type: 'size',
  ami: 'image',
  key_name: 'keyname',
  ssh_key_name: 'keyname',
  access_key: 'id',
  secret_key: 'key',
  subnet: 'subnetid',
  security_group: 'securitygroupname',
  security_groups: 'securitygroupname',
  tags: 'tag',
  labels: 'tag',
  user_data: 'userdata',
  enable_term_protect: 'termination_protection',
};

/** Whether an entry of the list under `key` has a field that passes the test. */
function hasField(settings: SettingsView, key: string, test: (name: string) => boolean): boolean {
  return [settings.value(key)]
    .flat()
    .some((entry) => Object.entries(entry ?? {}).some(([name, value]) => value && test(name)));
}

export const migration: DriverMigration = {
  keyAdvice: {
    ...Object.fromEntries(
      Object.entries(OTHER_NAMES).map(([other, key]) => [other, `Write "${key}".`]),
    ),
    // Salt's own manual has this slip. To honour it would delete volumes that have always been kept.
    del_all_vol_on_destroy:
      'salt-cloud ignored it too. To have "volumes" deleted with their machine, write "del_all_vols_on_destroy".',
    disk_size: 'Give the root device an "Ebs.VolumeSize" in "block_device_mappings".',
  },
  mainKeysIgnoredByMaps: `
    size image keyname private_key availability_zone subnetid subnetname securitygroup securitygroupid
    securitygroupname network_interfaces iam_profile tenancy placementgroup ebs_optimized
    termination_protection tag userdata userdata_file spot_config del_root_vol_on_destroy
    del_all_vols_on_destroy ssm_document min_instance max_instance
  `
    .trim()
    .split(/\s+/),

  providerRules: [
    {
      summary: 'The provider is in use',
      detail:
        'salt-cloud skipped an EC2 provider without "id" and "key". cloudctl uses it, with the ' +
        'credentials that the AWS SDK finds in the environment, in ~/.aws or on the host.',
      keys: [],
      isAboutEntry: true,
      appliesTo: (settings) => !settings.has('id') && !settings.has('key'),
    },
  ],

  machineRules: [
    {
      summary: 'New machines require IMDSv2',
      detail:
        'salt-cloud left this to the image. Software that reads the instance metadata without a ' +
        'token needs "metadata_options: {imdsv2: optional}", and a container may need "hop_limit: 2".',
      keys: [],
      isAboutEntry: true,
      appliesTo: (settings) => !settings.has('metadata_options'),
    },
    {
      summary: 'The image may be another',
      detail:
        "salt-cloud took the newest image of this name, even a stranger's. cloudctl seeks it among " +
        'your own and those of Amazon and its verified providers. Name others in "image_owners".',
      keys: ['image'],
      appliesTo: (settings) =>
        settings.text('image')?.startsWith('ami-') === false && !settings.has('image_owners'),
    },
    {
      summary: "The profile's region is used throughout",
      detail:
        "salt-cloud sought a machine in its provider's region only, and so made it again on each " +
        'run. Terminate any such twins.',
      keys: ['location'],
    },
    {
      summary: 'An unknown name is an error',
      detail:
        'salt-cloud dropped a subnet or a group whose name it did not find, and took the first of ' +
        "several. cloudctl refuses both, and seeks a group in the subnet's VPC only.",
      keys: ['subnetname', 'securitygroupname'],
    },
    {
      summary: 'Elastic IPs are named and reused',
      detail:
        'salt-cloud allocated new addresses for every create, and never released one. cloudctl names ' +
        'each after its machine, reuses it, and releases it with the machine under "delete_address".',
      keys: ['network_interfaces'],
      appliesTo: (settings) =>
        hasField(settings, 'network_interfaces', (name) => name.startsWith('allocate_new_eip')),
    },
    {
      summary: 'An existing interface is kept',
      detail: 'salt-cloud had EC2 delete it with its machine. cloudctl never deletes it.',
      keys: ['network_interfaces'],
      appliesTo: (settings) =>
        hasField(settings, 'network_interfaces', (name) => name === 'NetworkInterfaceId'),
    },
    {
      summary: 'Volumes are there from the first boot, and are reused',
      detail:
        'salt-cloud made new volumes for every create, once SSH was up. cloudctl launches the ' +
        'machine with them, and gives those that outlive it to the next machine of its name.',
      keys: ['volumes'],
    },
    {
      summary: "A mapping's tags are applied",
      detail: 'salt-cloud dropped the "tag" of a block device mapping. cloudctl tags its volume.',
      keys: ['block_device_mappings'],
      appliesTo: (settings) =>
        hasField(settings, 'block_device_mappings', (name) => name === 'tag'),
    },
    {
      summary: 'Other keys bound the waits',
      detail:
        'cloudctl paces its own calls to EC2. It waits "operation_timeout" for a volume, ' +
        'and "ssh_connect_timeout" and "wait_for_passwd_maxtries" for a login.',
      keys: ['wait_for_ip_interval', 'wait_for_ip_interval_multiplier', 'wait_for_passwd_timeout'],
    },
    {
      summary: 'A spot launch does not wait for its price',
      detail:
        'salt-cloud left a request open for ten minutes. With cloudctl, EC2 launches the machine or ' +
        'refuses at once, and "fallback_locations" are tried then.',
      keys: ['spot_config'],
    },
  ],
};
