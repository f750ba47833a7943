/** Declares one resource's map to the reconciler, and keeps its finalizer and its status. */
import type { Logger } from 'pino';
import type { Declarations } from '../../app/reconcile/declared/types.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { messageOf } from '../../base/errors.ts';
import { Alarm, sleep } from '../../base/time.ts';
import type { ApiServer, Resource } from './api/types.ts';
import { findDroppedKeys } from './dropped-keys.ts';
import { FINALIZER, hasFinalizer, isDeleted, MACHINE_MAP, mapNameOf } from './machine-map.ts';
import { mapIdOf } from './map-id.ts';
import { readSpec, type Spec } from './spec.ts';
import { StatusWriter } from './status-writer.ts';

/** Changes that come this soon after a write go into the next one together. */
const REST_MS = 250;
const LONGEST_REST_MS = 10_000;
/** A controller looks again after this time, even if it has heard nothing. */
const RESYNC_MS = 60_000;

export interface ControllerParts {
  api: ApiServer;
  declarations: Declarations;
  log: Logger;
}

/** It serves one `uid`. A resource that is made again gets another controller. */
export class Controller {
  private readonly parts: ControllerParts;
  private readonly name: string;
  private readonly writer: StatusWriter;
  private readonly alarm = new Alarm();
  private readonly stopping = new AbortController();
  private readonly working: Promise<void>;
  private resource: Resource;
  private spec: Spec;
  private profiles: string[];
  /** A patch has shown that the server has a later version than this one, which the watch will bring. */
  private outdated?: Resource;
  /** The last patch of the finalizer failed for this reason. */
  private finalizerFailure?: string;

  constructor(parts: ControllerParts, resource: Resource, profiles: string[]) {
    this.parts = parts;
    this.name = mapNameOf(resource);
    this.writer = new StatusWriter(parts.api);
    this.resource = resource;
    this.spec = readSpec(this.name, resource.spec);
    this.profiles = profiles;
    this.declare();
    this.working = this.keep();
  }

  /** Takes a later version of the resource, or other profiles of its namespace. */
  update(resource: Resource, profiles: string[]): void {
    this.resource = resource;
    this.spec = readSpec(this.name, resource.spec);
    this.profiles = profiles;
    this.declare();
    this.wake();
  }

  wake(): void {
    this.alarm.ring();
  }

  /** The map stays declared, since another replica or the next start goes on with it. */
  stop(): Promise<void> {
    this.stopping.abort();
    this.wake();
    return this.working;
  }

  /** No write is waited for, so a spec takes the place of the last one however slow the server is. */
  private declare(): void {
    const { resource, spec, name, profiles } = this;
    const { api, declarations } = this.parts;
    const { namespace, uid, generation } = resource.metadata;
    const isHeld = spec.destroys && hasFinalizer(resource);
    if (isDeleted(resource) && !isHeld) return declarations.withdraw(name);
    // The finalizer comes before any machine, or a quick deletion would leave that machine behind.
    const lacksFinalizer = spec.destroys && !isHeld;
    if (lacksFinalizer && this.finalizerFailure === undefined) return;

    const errors = [...spec.errors];
    if (!isDeleted(resource))
      errors.push(...spec.mapErrors, ...findDroppedKeys(resource, spec.map));
    if (lacksFinalizer) errors.push(missingFinalizer(this.finalizerFailure));
    declarations.declare({
      name,
      group: namespace,
      mapId: mapIdOf(resource.metadata),
      profiles,
      caller: `machinemap:${name}`,
      uid,
      generation,
      map: spec.map,
      settings: spec.settings,
      errors,
      isSuspended: spec.isSuspended,
      // A mistyped "suspend" may have been meant to hold a teardown back.
      isTornDown: isDeleted(resource) && errors.length === 0,
      async confirm() {
        const fresh = await api.get(MACHINE_MAP, namespace, resource.metadata.name);
        return fresh?.metadata.uid === uid && fresh.metadata.generation === generation;
      },
    });
  }

  private async keep(): Promise<void> {
    const { signal } = this.stopping;
    let failures = 0;
    while (!signal.aborted) {
      try {
        await this.write();
        failures = 0;
      } catch (err) {
        if (failures++ === 0) {
          const message = 'A MachineMap cannot be written to, which will be tried again.';
          this.parts.log.warn({ err, map: this.name }, message);
        }
        this.wake();
      }
      await sleep(Math.min(REST_MS * 2 ** failures, LONGEST_REST_MS), signal);
      await this.alarm.wait(RESYNC_MS);
    }
  }

  private async write(): Promise<void> {
    const { resource, spec } = this;
    if (resource === this.outdated) return;
    const known = this.parts.declarations.statusOf(this.name);
    const { uid, generation } = resource.metadata;
    const status = known?.uid === uid && known.generation === generation ? known : undefined;
    const report = async () => {
      if (status) this.noteVersion(resource, await this.writer.write(resource, status));
    };

    const needsFinalizer = isDeleted(resource)
      ? hasFinalizer(resource) && spec.destroys && status?.phase !== 'destroyed'
      : spec.destroys;
    if (needsFinalizer === hasFinalizer(resource)) return report();
    // What a teardown has spared must be told while there is still a resource to tell it of.
    if (status?.phase === 'destroyed' && status.message !== undefined) {
      await report().catch(() => undefined);
      if (resource === this.outdated) return;
    }
    try {
      this.noteVersion(resource, await this.setFinalizer(resource, needsFinalizer));
    } catch (error) {
      if (this.stopping.signal.aborted) return;
      // The last spec must not stay in force while this one waits for its finalizer.
      this.finalizerFailure = messageOf(error);
      this.declare();
      await report();
      throw error;
    }
  }

  private async setFinalizer(resource: Resource, isWanted: boolean) {
    const others = resource.metadata.finalizers?.filter((one) => one !== FINALIZER) ?? [];
    const finalizers = isWanted ? [...others, FINALIZER] : others;
    const patched = await this.parts.api.patch(MACHINE_MAP, resource, { metadata: { finalizers } });
    this.finalizerFailure = undefined;
    return patched;
  }

  private noteVersion(before: Resource, after: Resource | undefined): void {
    if (after?.metadata.resourceVersion !== before.metadata.resourceVersion) this.outdated = before;
  }
}

function missingFinalizer(reason: string | undefined): Diagnostic {
  const detail = `"deletionPolicy: Destroy" needs the finalizer ${FINALIZER}. Let cloudctl patch the resource, or choose Retain. ${reason}`;
  return { severity: 'error', summary: 'Finalizer cannot be added', detail };
}
