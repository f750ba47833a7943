/** An EC2 provider entry. */
import type { MachineSpec } from '../../config/model/spec.ts';
export interface Ec2Connection {
  /** The provider's own region. A profile or a map may put a machine in another. */
  region: string;
  /** One origin for every region and for STS. Without it, each region has its own under `domain`. */
  endpoint?: string;
  /** `service_url`, for a partition whose hosts the SDK would not find. */
  domain?: string;
  /** `endpoint`: EC2's host in the provider's own region, where it is not the usual one. */
  regionHost?: string;
  /** An `endpoint` with a path is the URL of another maker's EC2, which has one region and no STS. */
  privateCloud?: string;
  credential:
    | { kind: 'key'; id: string; secret: string; sessionToken?: string }
    | { kind: 'instance-role' }
    | { kind: 'default-chain' };
  /** The credential is used only to assume this role. */
  roleArn?: string;
  /** A read may miss a write for this long. */
  readLagMs: number;
  renameOnDestroy: boolean;
  /** `--list-images` shows the images of this owner. */
  imageOwner: string;
}

/** A subnet or a security group, as the files name it. */
export type Named = { id: string; name?: undefined } | { name: string; id?: undefined };

/** One place in which the machine may be launched. With neither a zone nor a subnet, EC2 chooses. */
export interface Placement {
  /** Its entry in the spec's `locations`: the zone where the files name one, and else the region. */
  location: string;
  zone?: string;
  /** The subnet of the first interface. */
  subnet?: Named;
}

/** What EBS is asked for. An absent field is left to the image, the snapshot or EC2. */
export interface EbsSettings {
  sizeGb?: number;
  type?: string;
  iops?: number;
  throughput?: number;
  encrypted?: boolean;
  kmsKeyId?: string;
  snapshotId?: string;
  deleteOnTermination?: boolean;
}

/** An entry of `block_device_mappings`. One with neither `ebs` nor `virtualName` suppresses the device. */
export interface DeviceMapping {
  device: string;
  ebs?: EbsSettings;
  virtualName?: string;
  tags: Record<string, string>;
}

/** An entry of `volumes`, which its device identifies. */
export interface VolumeSettings {
  device: string;
  /** This volume exists already. It is attached, and never deleted. */
  volumeId?: string;
  ebs: EbsSettings;
  tags: Record<string, string>;
}

export interface InterfaceSettings {
  deviceIndex: number;
  /** This interface exists already. */
  id?: string;
  subnet?: Named;
  securityGroups: Named[];
  description?: string;
  /** The primary address comes first. */
  privateIps: string[];
  secondaryIpCount?: number;
  /** Whether EC2 gives it an ephemeral public address. Where this is absent, the subnet decides. */
  hasEphemeralIp?: boolean;
  deleteOnTermination: boolean;
  sourceDestCheck?: boolean;
  /** Its `Name` tag. */
  name?: string;
}

/** Where one of the spec's addresses goes. */
export interface AddressTarget {
  /** The key that asks for it, such as `external_ip`. */
  key: string;
  deviceIndex: number;
  /** Which of the interface's private addresses it maps to. The primary one is 0. */
  privateIpIndex: number;
}

/** A machine's EC2 keys, checked and in one form each. */
export interface Ec2Settings {
  region: string;
  /** There is one for each of the spec's `locations`, in that order. */
  placements: Placement[];
  size: string;
  /** An `ami-` id, or a pattern of names among the images of `imageOwners`. */
  image: string;
  imageOwners: string[];
  keyName?: string;
  /** The groups of the first interface, unless that has its own. */
  securityGroups: Named[];
  /** This is empty unless the files have `network_interfaces`. */
  interfaces: InterfaceSettings[];
  /** With `subnet`, the files say nothing. A static one is among the spec's addresses. */
  externalIp: 'subnet' | 'none' | 'ephemeral' | 'static';
  /** There is one for each of the spec's addresses, in that order. */
  addressTargets: AddressTarget[];
  /** A literal `internal_ip`. */
  internalIp?: string;
  /** A name or an ARN. */
  iamProfile?: string;
  tenancy?: string;
  placementGroup?: string;
  ebsOptimized?: boolean;
  terminationProtection?: boolean;
  /** Without `Name`, and without cloudctl's marks. */
  tags: Record<string, string>;
  /** The text, already read and rendered. It is a secret as a whole. `userDataOf` gives its bytes. */
  userData?: string;
  /** `userData` is the base64 of a file that is not text. */
  isUserDataBinary?: true;
  deviceMappings: DeviceMapping[];
  deleteRootVolume?: boolean;
  volumes: VolumeSettings[];
  spot?: { maxPrice?: string; isPersistent: boolean; tags: Record<string, string> };
  /** IMDSv2 is required unless `tokens` says otherwise. */
  metadata: { tokens?: 'required' | 'optional'; hopLimit?: number };
  /** The files write False for these keys, which asks for none, whereas leaving one out asks for nothing. */
  switchedOff?: string[];
  /** `reactor`: a create fires `query_reactor` and `ssh_ready_reactor` too. */
  hasReactorEvents?: true;
  /** No key sets it: the machine is made beside one that is kept as its way back. */
  isSuccessor?: true;
  /** No key sets it: the tags that others had put on the machine that this one replaces. */
  inheritedTags?: Record<string, string>;
  /** No key sets it: those of the security groups above that others had added, each as `INDEX:ID`. */
  inheritedGroups?: string[];
}

export function userDataOf({ userData, isUserDataBinary }: Ec2Settings): Buffer | undefined {
  if (userData === undefined) return undefined;
  return Buffer.from(userData, isUserDataBinary ? 'base64' : 'utf8');
}

export type Spec = MachineSpec<Ec2Settings>;
