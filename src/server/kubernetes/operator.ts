/** Watches the namespaces that the main file names, and gives each MachineMap a controller. */
import { sleep } from '../../base/time.ts';
import type { ServedNamespace } from '../../config/main/kubernetes.ts';
import type { ServerContext } from '../context.ts';
import { ApiError, type ApiServer, type Resource, type Watch } from './api/types.ts';
import { Controller, type ControllerParts } from './controller.ts';
import { MACHINE_MAP, mapNameOf } from './machine-map.ts';
import { asksForEmulation } from './spec.ts';
import { StatusWriter } from './status-writer.ts';

/** A reload of the main file is noticed within this time. */
const ROUND_MS = 500;
const RETRY_MS = 5000;

type Namespaces = ReadonlyMap<string, ServedNamespace>;

interface OperatorParts extends ControllerParts {
  isEmulated: boolean;
}

export function startOperator(context: ServerContext, api: ApiServer) {
  const { runtime, declarations, log } = context;
  const stopping = new AbortController();
  const isEmulated = context.emulation !== undefined;
  const operator = new Operator({ api, declarations, log, isEmulated }, stopping.signal);
  const working = (async () => {
    while (!stopping.signal.aborted) {
      await operator.serve(runtime.configuration.main.kubernetes.namespaces);
      await sleep(ROUND_MS, stopping.signal);
    }
    await operator.stop();
  })();
  return {
    stop() {
      stopping.abort();
      return working;
    },
  };
}

class Operator {
  private readonly parts: OperatorParts;
  private readonly stopping: AbortSignal;
  private readonly stopListening: () => void;
  private namespaces: Namespaces = new Map();
  /** The watches are kept by namespace, and the controllers by the name of the map. */
  private readonly watches = new Map<string, Watch>();
  private readonly controllers = new Map<string, Controller>();
  /** The resources of these maps have yet to be told that their namespace is no longer served. */
  private readonly unserved = new Set<string>();
  /** The log has said that the resources of these maps are for the other kind of daemon. */
  private readonly passedOver = new Set<string>();
  private needsTidying = true;
  private tidying?: Promise<void>;

  constructor(parts: OperatorParts, stopping: AbortSignal) {
    this.parts = parts;
    this.stopping = stopping;
    this.stopListening = parts.declarations.onStatus((name) => this.controllers.get(name)?.wake());
  }

  /** It is called again and again, with the namespaces of the present configuration. */
  async serve(namespaces: Namespaces): Promise<void> {
    if (namespaces !== this.namespaces) {
      for (const [name, watch] of this.watches) {
        if (!namespaces.has(name)) await this.leave(name, watch);
      }
      this.namespaces = namespaces;
      for (const name of namespaces.keys()) {
        const watch = this.watches.get(name) ?? this.enter(name);
        for (const resource of watch.resources.values()) this.see(resource);
      }
    }
    if (this.needsTidying) this.tidying ??= this.tidy().finally(() => (this.tidying = undefined));
  }

  async stop(): Promise<void> {
    this.stopListening();
    await Promise.all([...this.watches.values()].map((watch) => watch.stop()));
    await Promise.all([...this.controllers.values()].map((controller) => controller.stop()));
    await this.tidying;
  }

  private enter(namespace: string): Watch {
    const watch = this.parts.api.watch(MACHINE_MAP, namespace, {
      onChange: (resource) => this.see(resource),
      onDelete: (resource) => this.withdraw(mapNameOf(resource)),
      onListed: () => (this.needsTidying = true),
    });
    this.watches.set(namespace, watch);
    return watch;
  }

  private async leave(namespace: string, watch: Watch): Promise<void> {
    this.watches.delete(namespace);
    await watch.stop();
    for (const name of [...watch.resources.values()].map(mapNameOf)) {
      this.withdraw(name);
      this.unserved.add(name);
    }
    this.needsTidying = true;
  }

  private see(resource: Resource): void {
    const name = mapNameOf(resource);
    if (!this.isOurs(resource)) return this.passOver(name);
    const profiles = this.namespaces.get(resource.metadata.namespace)?.profiles ?? [];
    const controller = this.controllers.get(name);
    if (controller) controller.update(resource, profiles);
    else this.controllers.set(name, new Controller(this.parts, resource, profiles));
  }

  /** An emulation must never report on real machines or end their teardown, nor the other way round. */
  private isOurs({ spec }: Resource): boolean {
    return asksForEmulation(spec) === this.parts.isEmulated;
  }

  private passOver(name: string): void {
    if (this.passedOver.has(name)) return;
    this.withdraw(name);
    this.passedOver.add(name);
    const message = this.parts.isEmulated
      ? 'A MachineMap is let alone, since an emulation serves only those with "emulate: true".'
      : 'A MachineMap is let alone, since it has "emulate: true" and this is no emulation.';
    this.parts.log.warn({ map: name }, message);
  }

  private withdraw(name: string): void {
    this.passedOver.delete(name);
    void this.controllers.get(name)?.stop();
    this.controllers.delete(name);
    this.parts.declarations.withdraw(name);
  }

  /** Deals with the maps that were deleted, or lost their namespace, perhaps while no daemon ran. */
  private async tidy(): Promise<void> {
    this.needsTidying = false;
    try {
      await this.parts.declarations.forgetMissing(({ name, group }) => {
        const watch = this.watches.get(group);
        // Only a watch that is up to date shows that a resource is gone.
        if (watch) return watch.trouble === undefined && !this.controllers.has(name);
        this.unserved.add(name);
        return true;
      });
      for (const name of this.unserved) {
        if (await this.markUnserved(name)) this.unserved.delete(name);
        else this.needsTidying = true;
      }
    } catch (err) {
      this.parts.log.debug({ err }, 'Maps that are no longer served will be looked for again.');
      this.needsTidying = true;
      await sleep(RETRY_MS, this.stopping);
    }
  }

  /** Such a resource would otherwise stay Ready for ever. Resolves to false if it has just changed. */
  private async markUnserved(mapName: string): Promise<boolean> {
    const { api } = this.parts;
    const [namespace = '', name = ''] = mapName.split('/');
    try {
      const resource = await api.get(MACHINE_MAP, namespace, name);
      if (!resource || !this.isOurs(resource) || this.namespaces.has(namespace)) return true;
      return (await new StatusWriter(api).write(resource, { phase: 'unserved' })) !== undefined;
    } catch (error) {
      // The right to see the namespace may well have been taken away with it.
      if (error instanceof ApiError && error.status === 403) return true;
      throw error;
    }
  }
}
