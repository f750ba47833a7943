/** Providers for the clouds that salt-cloud has a driver for, and cloudctl has none. */
import type { Report } from '../model/report.ts';

/**
 * These are salt-cloud's other drivers, past and present. The list is asked only about a name that
 * no built-in driver and no plugin answers to.
 */
const SALT_DRIVERS = new Set(
  `aliyun aws azure azurearm botocore_aws clc cloudstack digital_ocean digital_ocean_v2 digitalocean
  dimensiondata gogrid hetzner ibmsce joyent libcloud_aws libvirt linode lxc msazure nova
  oneandone opennebula openstack packet parallels profitbricks pyrax qingcloud rackspace scaleway
  softlayer softlayer_hw tencentcloud vagrant virtualbox vmware vsphere vultr vultrpy xen`.split(
    /\s+/,
  ),
);

/** Any other unknown name may be a slip for a driver that has made machines. */
export const isSaltDriver = (name: string): boolean => SALT_DRIVERS.has(name);

/** Names them all in one warning, since they stay in the files for as long as salt-cloud serves them. */
export function warnOfForeignProviders(
  providers: readonly { name: string; driver?: string; isForeign?: boolean; unusable?: string }[],
  report: Report,
): void {
  const names = providers.flatMap(({ name, driver, isForeign, unusable }) =>
    isForeign && unusable === 'unknown-driver' ? `${name} (${driver})` : [],
  );
  if (names.length === 0) return;
  report.warn(undefined, 'Providers skipped', `cloudctl has no driver for ${names.join(', ')}.`);
}
