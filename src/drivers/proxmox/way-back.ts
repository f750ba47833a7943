/** A guest that is being replaced stays, shut down and under another name, beside its successor. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine, Write } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { Kept, Predecessor, PutBackRequest, WayBackDriver } from '../contract/way-back.ts';
import type { Params } from './api/endpoints.ts';
import type { ProxmoxDriver } from './driver.ts';
import { isOn, labelOf, type Guest } from './guest.ts';
import { shutdownTimeoutOf } from './guest-writer.ts';
import { inheritanceOf, inheriting, type Inheritance } from './inheritance.ts';
import type { CreateDependencies } from './guest-maker.ts';
import { keptNameOf, withMark, type ProxmoxMark } from './marks.ts';
import { removeGuest } from './removal.ts';
import type { ProxmoxSettings } from './settings.ts';

type Spec = MachineSpec<ProxmoxSettings>;

export class ProxmoxWayBack implements WayBackDriver<ProxmoxSettings> {
  private readonly driver: ProxmoxDriver;
  private readonly dependencies: CreateDependencies;

  constructor(driver: ProxmoxDriver, dependencies: CreateDependencies) {
    this.driver = driver;
    this.dependencies = dependencies;
  }

  async describe({ id, incarnation = id, name, location, mapId }: Machine): Promise<Predecessor> {
    const keptName = keptNameOf(Number(id), name);
    const description = await inheritanceOf(this.dependencies.cluster, Number(id));
    return {
      kept: [{ kind: 'machine', id: incarnation, name: keptName, location, machine: name, mapId }],
      description,
      isConfidential: description.notes !== undefined,
    };
  }

  setAside(machine: Machine, write: Write): Promise<void> {
    const timeout = shutdownTimeoutOf(this.driver.api.host);
    return this.driver.change(machine, write, 'change', async (writer) => {
      await writer?.shutDown({ timeout, forceStop: true });
      await writer?.configure(asKept);
    });
  }

  successorOf(spec: Spec): Spec {
    return { ...spec, settings: { ...spec.settings, isSuccessor: true } };
  }

  inherit(spec: Spec, description: unknown): Spec {
    return { ...spec, settings: inheriting(spec.settings, description as Inheritance) };
  }

  putBack({ machine }: PutBackRequest, write: Write): Promise<void> {
    return this.driver.change(machine, write, 'change', async (writer) => {
      if (await writer?.configure(asInService)) return;
      throw new DriverError('not-found', 'Someone has deleted or renamed the old guest.');
    });
  }

  async listKept(): Promise<Kept[]> {
    const guests = await this.dependencies.finder.keptGuests();
    return guests.flatMap(({ incarnation: id, name = '', node: location, mark }) =>
      mark?.kept
        ? { kind: 'machine' as const, id, name, location, machine: mark.kept, mapId: mark.map }
        : [],
    );
  }

  discard({ id: incarnation, name, location }: Kept, write: Write): Promise<void> {
    return this.driver.change({ name, location, incarnation }, write, 'destroy', async (writer) => {
      const guest = await writer?.read();
      if (!writer || (guest && !guest.mark?.kept)) return;
      if (guest && (await writer.isRunning(guest))) {
        const message = `Someone has started ${labelOf(guest)}. Stop it to let it go, or rename it to keep it.`;
        throw new DriverError('invalid', message);
      }
      await removeGuest(writer, this.dependencies.vmids, write.id);
    });
  }

  markFinished(successor: Machine, write: Write): Promise<void> {
    return this.driver.change(successor, write, 'change', async (writer) => {
      await writer?.configure(({ mark, config }) => {
        if (!mark?.successor) return undefined;
        const finished = { ...mark, successor: undefined };
        return { description: withMark(config['description'] ?? '', finished) };
      });
    });
  }
}

/** It must not start with its node either, since its successor may have its address. */
function asKept(guest: Guest): Params | undefined {
  const { mark, config, vmid } = guest;
  if (mark?.kept) return undefined;
  if (!mark) throw new DriverError('invalid', `Someone has taken the mark off ${labelOf(guest)}.`);
  const startsOnBoot = isOn(config['onboot']);
  const kept = {
    ...mark,
    machine: keptNameOf(vmid, mark.machine),
    kept: mark.machine,
    onboot: startsOnBoot ? '1' : undefined,
    asides: String((Number(mark.asides) || 0) + 1),
  };
  return { ...identityOf(guest, kept), onboot: startsOnBoot ? false : undefined };
}

function asInService(guest: Guest): Params | undefined {
  if (!guest.mark?.kept) return undefined;
  const { kept, onboot, ...mark } = guest.mark;
  return { ...identityOf(guest, { ...mark, machine: kept }), onboot };
}

/** The name and the mark change in one call, since a mark holds only for the name that it gives. */
function identityOf({ type, config }: Guest, mark: ProxmoxMark): Params {
  return {
    [type === 'qemu' ? 'name' : 'hostname']: mark.machine,
    description: withMark(config['description'] ?? '', mark),
  };
}
