import { unescape } from 'node:querystring';
import {
  address,
  all,
  cidrOr,
  dnsName,
  flag,
  integer,
  matching,
  oneOf,
  propertyList,
  readProperties,
  required,
  satisfying,
  tagList,
  text,
  type Format,
  type Schema,
} from './formats.ts';
import type { GuestType } from './world.ts';

export const NIC_MODELS = ['virtio', 'e1000', 'e1000e', 'rtl8139', 'vmxnet3'];
export const NAME_KEY = { qemu: 'name', lxc: 'hostname' } as const;

export const isNic = (key: string) => /^net\d+$/.test(key);
export const isDrive = (key: string) =>
  /^(rootfs|(ide|sata|scsi|virtio|efidisk|tpmstate|mp)\d+)$/.test(key);

/** Inside a comma list, the server also reads the words for a boolean. */
const switched = matching(/^(0|1|on|off|yes|no|true|false)$/i, "type check ('boolean') failed");
const mac = matching(
  /^[\da-f]{2}(:[\da-f]{2}){5}$/i,
  'value does not look like a valid MAC address',
);
const bridge = matching(/^[\w.-]+$/, 'value does not match the regex pattern');
const diskSize = matching(/^\d+(\.\d+)?[KMGT]?$/, 'value does not look like a valid disk size');
const description = satisfying(
  (value) => value.length <= 8192,
  'value may only be 8192 characters long',
);
const link = {
  bridge,
  tag: integer(1, 4094),
  firewall: switched,
  link_down: switched,
  ...all(text, 'mtu rate trunks'),
};

const qemuNicItems = propertyList(
  {
    ...link,
    ...all(mac, NIC_MODELS.join()),
    macaddr: mac,
    model: oneOf(...NIC_MODELS),
    queues: integer(0, 64),
  },
  'model',
);

const qemuNic: Format = {
  fault(value) {
    const items = readProperties(value, 'model');
    if (['model', ...NIC_MODELS].some((key) => key in items)) return qemuNicItems.fault(value);
    return 'invalid format - format error\nmodel: property is missing and it is not optional';
  },
};

const qemuDrive = propertyList(
  {
    file: required(text),
    size: diskSize,
    media: oneOf('cdrom', 'disk'),
    ...all(switched, 'backup iothread pre-enrolled-keys replicate ro shared snapshot ssd'),
    ...all(
      text,
      `aio cache discard efitype format import-from iops iops_rd iops_wr mbps mbps_rd
      mbps_wr rerror serial version werror wwn`,
    ),
  },
  'file',
);

const lxcMount = propertyList(
  {
    volume: required(text),
    size: diskSize,
    ...all(switched, 'acl backup quota replicate ro shared'),
    ...all(text, 'mountoptions mp'),
  },
  'volume',
);

export const publicKeys = satisfying(
  (value) =>
    value
      .split('\n')
      .filter((line) => line.trim() && !line.startsWith('#'))
      .every((line) => /(^|\s)(ssh|ecdsa|sk)-\S+ [A-Za-z\d+/=]+(\s|$)/.test(line)),
  'SSH public key validation error',
);

const encodedPublicKeys: Format = {
  fault: (value) =>
    /^[\w%.!~*'()-]*$/.test(value)
      ? publicKeys.fault(unescape(value))
      : `invalid format - invalid urlencoded string: ${value}`,
};

const COMMON: Schema = {
  description,
  tags: tagList,
  cores: integer(1, 8192),
  cpuunits: integer(),
  ...all(flag, 'onboot protection template'),
  ...all(text, 'arch cpulimit hookscript lock nameserver ostype searchdomain startup unused[n]'),
};

/** What a guest's configuration can hold. */
export const CONFIG_KEYS: Record<GuestType, Schema> = {
  qemu: {
    ...COMMON,
    name: dnsName,
    memory: propertyList({ current: required(integer(16)) }, 'current'),
    agent: propertyList(
      {
        ...all(switched, 'enabled freeze-fs-on-backup fstrim_cloned_disks'),
        type: oneOf('virtio', 'isa'),
      },
      'enabled',
    ),
    bios: oneOf('seabios', 'ovmf'),
    citype: oneOf('configdrive2', 'nocloud', 'opennebula'),
    cicustom: propertyList(all(text, 'meta network user vendor')),
    sshkeys: encodedPublicKeys,
    'net[n]': qemuNic,
    'ipconfig[n]': propertyList({
      ip: cidrOr(4, 'dhcp'),
      ip6: cidrOr(6, 'dhcp', 'auto'),
      gw: address(4),
      gw6: address(6),
    }),
    ...all(qemuDrive, 'efidisk0 ide[n] sata[n] scsi[n] tpmstate0 virtio[n]'),
    ...all(integer(1), 'sockets vcpus'),
    ...all(integer(), 'balloon migrate_speed shares'),
    ...all(
      flag,
      'acpi allow-ksm autostart ciupgrade freeze keephugepages kvm localtime numa reboot tablet tdf',
    ),
    ...all(
      text,
      `affinity amd-sev args audio0 boot bootdisk cdrom cipassword ciuser cpu hostpci[n]
      hotplug hugepages intel-tdx ivshmem keyboard machine migrate_downtime numa[n] parallel[n] rng0
      scsihw serial[n] smbios1 smp spice_enhancements startdate usb[n] vga virtiofs[n] vmgenid
      vmstatestorage watchdog`,
    ),
  },
  lxc: {
    ...COMMON,
    hostname: dnsName,
    memory: integer(16),
    features: propertyList({
      ...all(switched, 'force_rw_sys fuse keyctl mknod nesting'),
      mount: text,
    }),
    'net[n]': propertyList({
      ...link,
      name: required(text),
      hwaddr: mac,
      type: oneOf('veth'),
      ip: cidrOr(4, 'dhcp', 'manual'),
      ip6: cidrOr(6, 'dhcp', 'auto', 'manual'),
      gw: address(4),
      gw6: address(6),
    }),
    ...all(lxcMount, 'rootfs mp[n]'),
    ...all(integer(), 'swap tty'),
    ...all(flag, 'console debug unprivileged'),
    ...all(text, 'cmode dev[n] entrypoint env timezone'),
  },
};

export const isOn = (value = '') => /^(1|on|yes|true)$/i.test(value);

export function privilegeFor(type: GuestType, key: string): string {
  if (isDrive(key)) return 'VM.Config.Disk';
  if (isNic(key)) return 'VM.Config.Network';
  if (/^(cores|sockets|vcpus|numa|cpu.*)$/.test(key)) return 'VM.Config.CPU';
  if (/^(memory|balloon|shares|swap)$/.test(key)) return 'VM.Config.Memory';
  if (/^(ci.+|sshkeys|ipconfig\d+|nameserver|searchdomain|hostname)$/.test(key)) {
    return type === 'qemu' ? 'VM.Config.Cloudinit' : 'VM.Config.Network';
  }
  if (/^(acpi|kvm|machine|scsihw|smbios1|tablet|vga)$/.test(key)) return 'VM.Config.HWType';
  return 'VM.Config.Options';
}

/** Whether a change to a running guest waits for its next start. */
export function needsRestart(type: GuestType, key: string): boolean {
  const cold = {
    qemu: /^(agent|bios|boot|cores|cpu|machine|memory|numa|ostype|scsihw|sockets|vga|sata\d+)$/,
    lxc: /^(arch|features|nameserver|ostype|rootfs|searchdomain)$/,
  };
  return cold[type].test(key);
}
