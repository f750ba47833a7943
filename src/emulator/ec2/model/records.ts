/** What the cloud remembers of each resource. Times are in milliseconds since the epoch. */

export type Tags = Record<string, string>;

export interface Resource {
  id: string;
  tags: Tags;
  /** When it leaves the passing state that it is in. */
  dueAt?: number;
}

export type InstanceState =
  | 'pending'
  | 'running'
  | 'stopping'
  | 'stopped'
  | 'shutting-down'
  | 'terminated';

export interface MetadataOptions {
  httpTokens: string;
  httpPutResponseHopLimit: number;
  httpEndpoint: string;
  instanceMetadataTags: string;
}

export interface Instance extends Resource {
  reservationId: string;
  launchIndex: number;
  state: InstanceState;
  /** Why it last stopped or ended, such as `Client.UserInitiatedShutdown`. */
  reason?: string;
  /** It is pending, and will fail for this reason. */
  doom?: string;
  hasRun: boolean;
  /** Every start sets this anew, as on EC2. */
  launchedAt: number;
  clientToken?: string;
  imageId: string;
  architecture: string;
  rootDevice: string;
  type: string;
  zone: string;
  tenancy: string;
  placementGroup?: string;
  keyName?: string;
  /** In base64. */
  userData?: string;
  profile?: { name: string; associationId: string };
  spotRequestId?: string;
  metadata: MetadataOptions;
  isEbsOptimized: boolean;
  isMonitored: boolean;
  disableApiTermination: boolean;
  disableApiStop: boolean;
  shutdownBehavior: string;
  /** The primary interface comes first. */
  interfaceIds: string[];
  volumeIds: string[];
}

export interface PrivateIp {
  ip: string;
  /** The Elastic IP that is mapped to it. */
  elastic?: { ip: string; allocationId: string; associationId: string };
}

export interface NetworkInterface extends Resource {
  subnetId: string;
  vpcId: string;
  zone: string;
  description: string;
  groupIds: string[];
  /** The primary address comes first. */
  privateIps: [PrivateIp, ...PrivateIp[]];
  wantsEphemeralIp: boolean;
  ephemeralIp?: string;
  sourceDestCheck: boolean;
  attachment?: {
    id: string;
    instanceId: string;
    deviceIndex: number;
    deleteOnTermination: boolean;
    at: number;
  };
}

export interface Address extends Resource {
  ip: string;
  association?: { id: string; interfaceId: string; privateIp: string };
}

export interface VolumeShape {
  sizeGb: number;
  type: string;
  iops?: number;
  throughput?: number;
}

export interface VolumeModification {
  from: VolumeShape;
  to: VolumeShape;
  at: number;
  /** The volume is described as it was until this time, and is then optimized until `endsAt`. */
  appliesAt: number;
  endsAt: number;
}

export interface Volume extends Resource, VolumeShape {
  zone: string;
  state: 'creating' | 'available' | 'in-use' | 'deleting';
  createdAt: number;
  snapshotId?: string;
  isEncrypted: boolean;
  kmsKeyId?: string;
  attachment?: {
    instanceId: string;
    device: string;
    state: 'attaching' | 'attached' | 'detaching';
    deleteOnTermination: boolean;
    at: number;
  };
  /** The latest comes last. */
  modifications?: VolumeModification[];
}

export interface Snapshot extends Resource {
  ownerId: string;
  volumeId: string;
  sizeGb: number;
  isEncrypted: boolean;
  description: string;
  createdAt: number;
}

export interface ImageMapping {
  device: string;
  snapshotId?: string;
  sizeGb: number;
  type: string;
  deleteOnTermination: boolean;
}

export interface Image extends Resource {
  name: string;
  description?: string;
  ownerId: string;
  ownerAlias?: string;
  isPublic: boolean;
  createdAt: number;
  architecture: string;
  rootDevice: string;
  mappings: ImageMapping[];
}

export interface Vpc extends Resource {
  cidr: string;
  isDefault: boolean;
}

export interface Subnet extends Resource {
  vpcId: string;
  zone: string;
  cidr: string;
  isDefault: boolean;
  mapsPublicIp: boolean;
}

export interface SecurityGroup extends Resource {
  name: string;
  vpcId: string;
}

export interface KeyPair extends Resource {
  name: string;
  fingerprint: string;
  type: string;
  publicKey?: string;
  createdAt: number;
}

export interface SpotRequest extends Resource {
  state: 'open' | 'active' | 'disabled' | 'closed' | 'cancelled';
  isPersistent: boolean;
  maxPrice?: string;
  interruption: string;
  instanceId: string;
  createdAt: number;
  /** A persistent request launches this again. */
  launch?: object;
}

export interface Resources {
  instances: Instance;
  interfaces: NetworkInterface;
  addresses: Address;
  volumes: Volume;
  snapshots: Snapshot;
  images: Image;
  vpcs: Vpc;
  subnets: Subnet;
  groups: SecurityGroup;
  keyPairs: KeyPair;
  spotRequests: SpotRequest;
}

export type Kind = keyof Resources;

/** For each kind: how its ids start, its name in tags, and the stem of the error for an unknown id. */
export const KINDS: Record<Kind, { prefix: string; resourceType: string; error: string }> = {
  instances: { prefix: 'i', resourceType: 'instance', error: 'InvalidInstanceID' },
  interfaces: {
    prefix: 'eni',
    resourceType: 'network-interface',
    error: 'InvalidNetworkInterfaceID',
  },
  addresses: { prefix: 'eipalloc', resourceType: 'elastic-ip', error: 'InvalidAllocationID' },
  volumes: { prefix: 'vol', resourceType: 'volume', error: 'InvalidVolume' },
  snapshots: { prefix: 'snap', resourceType: 'snapshot', error: 'InvalidSnapshot' },
  images: { prefix: 'ami', resourceType: 'image', error: 'InvalidAMIID' },
  vpcs: { prefix: 'vpc', resourceType: 'vpc', error: 'InvalidVpcID' },
  subnets: { prefix: 'subnet', resourceType: 'subnet', error: 'InvalidSubnetID' },
  groups: { prefix: 'sg', resourceType: 'security-group', error: 'InvalidGroup' },
  keyPairs: { prefix: 'key', resourceType: 'key-pair', error: 'InvalidKeyPair' },
  spotRequests: {
    prefix: 'sir',
    resourceType: 'spot-instances-request',
    error: 'InvalidSpotInstanceRequestID',
  },
};

export const ALL_KINDS = Object.keys(KINDS) as Kind[];

export const kindOf = (id: string): Kind | undefined =>
  ALL_KINDS.find((kind) => id.startsWith(`${KINDS[kind].prefix}-`));
