import type { DeploySettings, SshRoute } from './deploy.ts';
import type { HookOrigin, Lifecycle, LifecycleMarks } from './lifecycle.ts';
import type { Place } from '../../base/diagnostic.ts';

/** One usable provider entry. It is never stored, since `connection` may hold credentials. */
export interface Provider<Connection = unknown> {
  alias: string;
  driver: string;
  /** Driver, endpoint and project as one string. Aliases of one project share it. */
  account: string;
  /**
   * @internal It is set where only the cloud can name the account. Until it is `known`, `account`
   * is a stand-in. An error says why the cloud did not.
   */
  identity?: 'guessed' | 'known' | Error;
  /** The region that the alias stands for, where an account has one alias for each. */
  region?: string;
  connection: Connection;
  /** @internal */
  at: Place;
}

/** A static address that a machine needs: by name (reserved if absent), by a reserved IP, or by id. */
export type AddressNeed = {
  role: 'external' | 'internal';
  /** The family is absent for IPv4. An IPv6 `ip` is in its shortest form, in lower case. */
  family?: 'ipv6';
  region: string;
  /** The machine is to be given this interface, which may therefore be among the address's users. */
  interfaceId?: string;
} & (
  | { name: string; ip?: undefined; id?: undefined }
  | { ip: string; name?: undefined; id?: undefined }
  | { id: string; name?: undefined; ip?: undefined }
);

/** What goes with a machine when it is destroyed. An absent field was not set anywhere. */
export interface DestroyOptions {
  releaseAddresses?: boolean;
  deleteBootDisk?: boolean;
  /** This option and `shutDown` concern a host that still exists after its destroy. */
  removeMinion?: boolean;
  shutDown?: boolean;
}

/** A reference says where a worker finds a secret in its own copy of the configuration. */
export type SecretReference =
  | { sdb: string; path: string[] }
  | { layer: 'main' | 'provider' | 'profile'; entry: string; path: string[] };

/** A string that stands somewhere in a spec and must never be stored, published or shown. */
export interface Secret {
  value: string;
  /** A secret that is written in a map or a request has no reference, and is sealed instead. */
  reference?: SecretReference;
}

/** What `filter_events` makes of one event's payload. */
export interface EventFilter {
  useDefaults: boolean;
  fields: Record<string, unknown>;
}

/** What a machine's `${cloudctl:NAME.FIELD}` stand for. Its settings hold them as written. */
export interface References {
  /** Maps each NAME to the names of its machines, in map order. */
  machines: Record<string, string[]>;
  /** The machines whose facts are needed to create this one. They are among its `requires` too. */
  create: string[];
  /** The machines that must exist before this one is deployed. */
  deploy: string[];
}

/** @internal What it takes to drain a machine and bring it back, when its whole spec is not at hand. */
export type LifecycleSettings = Pick<MachineSpec, 'lifecycle' | 'loadBalancers' | 'secrets'>;

/** Everything about one wanted machine, as plain data. Internal fields are not for drivers. */
export interface MachineSpec<Settings = unknown> {
  name: string;
  profile: string;
  /** The provider's alias. */
  provider: string;
  driver: string;
  account: string;
  /** `location` first, then `fallback_locations`. There is at least one. */
  locations: string[];
  addresses: AddressNeed[];
  /** @internal What else no other machine of the account may have, such as a fixed id. */
  claims?: string[];
  /** @internal Names of machines of the same map. */
  requires: string[];
  groups: string[];
  /** @internal `host_vars`, with its references as written. */
  hostVars?: Record<string, unknown>;
  /** @internal The names in `hostVars` that a caller of the daemon set. Their values are never templates. */
  postedHostVars?: string[];
  /** @internal This is absent when no setting holds a reference or the escape of one. */
  references?: References;
  /** @internal */
  deploy: boolean;
  /** This is absent when nothing is to be done over SSH. */
  deployment?: DeploySettings;
  /** @internal What its keys say of SSH when it has no `deployment`, for the inventory. */
  route?: SshRoute;
  /** @internal Seconds to wait for addresses that the cloud learns from the machine. */
  addressTimeout?: number;
  /** @internal This is absent when the machine has no probe and no hook. */
  lifecycle?: Lifecycle;
  /** @internal This is absent when neither its entry nor its profile has a `before_stop`. */
  hooksFrom?: HookOrigin;
  /** @internal Its profile alone would give another `lifecycle`. */
  hasOwnLifecycle?: boolean;
  /** @internal A caller of the daemon chose its profile, which thus says nothing of a machine that exists. */
  isPosted?: boolean;
  /** @internal A scoped plan has found that the machine may have the addresses with these ids. */
  ownAddresses?: string[];
  /** The names of the load balancers that it joins once ready. This is absent if the files leave them out. */
  loadBalancers?: string[];
  /** @internal A run or a declared map sets this for a machine whose playbooks must run before it enters service. */
  awaitsPlaybooks?: boolean;
  /** `create` puts these marks on the machine. Only a driver that has `setMarks` is given any. */
  marks?: LifecycleMarks;
  onDestroy: DestroyOptions;
  mapId?: string;
  /** The driver's dialect writes these settings, and only that driver reads them. */
  settings: Settings;
  /** @internal */
  eventFilters?: Partial<Record<'creating' | 'requesting' | 'created', EventFilter>>;
  /** @internal */
  secrets: Secret[];
  /** @internal The map line that asks for the machine, or the profile's line under `-p`. */
  at: Place;
}
