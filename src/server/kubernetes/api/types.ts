/** What the operator needs of an API server. */

/** A kind of namespaced resource, as the API's paths name it. */
export interface ResourceKind {
  /** The group and the version, such as `cloudctl.internal/v1alpha1`. */
  apiVersion: string;
  kind: string;
  plural: string;
}

export interface ResourceMetadata {
  name: string;
  namespace: string;
  uid: string;
  /** It is opaque: two can only be the same or different. */
  resourceVersion: string;
  generation: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  finalizers?: string[];
  annotations?: Record<string, string>;
}

/** The server vouches for the metadata. The rest is whatever its author wrote. */
export interface Resource {
  apiVersion: string;
  kind: string;
  metadata: ResourceMetadata;
  spec?: unknown;
  status?: unknown;
}

/** The calls come one at a time, in the server's order, and must not throw. */
export interface WatchListener {
  /** A resource is new, or has another `resourceVersion`. */
  onChange(resource: Resource): void;
  /**
   * The server reported the deletion, or a whole list lacks the resource. If its name has been
   * taken again, this comes before the `onChange` of the new one.
   */
  onDelete(resource: Resource): void;
  /** A whole list has been reported, so `resources` lacks nothing that existed at that time. */
  onListed?(): void;
}

/** It follows one namespace until it is stopped, and logs and mends its own failures. */
export interface Watch {
  /** These were last seen, by name. They stay while the server is away. */
  readonly resources: ReadonlyMap<string, Resource>;
  /** Says why `resources` may be out of date, also before the first list. */
  readonly trouble: string | undefined;
  /** The listener hears nothing more, not even of deletions. */
  stop(): Promise<void>;
}

/** A JSON merge patch: `null` removes a key, and a list replaces the whole list. */
export interface MergePatch {
  metadata?: { finalizers?: string[] | null };
  status?: object;
}

export interface ResourceEvent {
  type: 'Normal' | 'Warning';
  /** One word in upper camel case. */
  reason: string;
  /** A long one is cut. */
  message: string;
}

/** A call that fails rejects with an `ApiError`. None is sent again, except after a 401 or a 429. */
export interface ApiServer {
  /** The address, which holds no credential. */
  readonly url: string;
  watch(kind: ResourceKind, namespace: string, listener: WatchListener): Watch;
  /** Reads a resource as it is now. Gives nothing if the server says that it does not exist. */
  get(kind: ResourceKind, namespace: string, name: string): Promise<Resource | undefined>;
  /**
   * Patches the very version that is given, and gives the result. A patch of `status` goes to that
   * subresource, and can hold nothing else. Gives nothing if the resource has changed or gone
   * since, of which the watch will tell.
   */
  patch(kind: ResourceKind, resource: Resource, patch: MergePatch): Promise<Resource | undefined>;
  /** Creates a `v1` Event. It never rejects: a failure is logged. */
  recordEvent(resource: Resource, event: ResourceEvent): Promise<void>;
}

/** Its message is a sentence that says what went wrong, and holds no credential. */
export class ApiError extends Error {
  /** The HTTP status, if the server answered. */
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}
