import { ageOf, steadyTimeOf } from '../../base/clock.ts';
import { sleep } from '../../base/time.ts';
import { LATE_ARRIVAL_MS } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { Cluster } from './cluster.ts';
import type { ProxmoxConnection } from './settings.ts';

/** Says that a request about this VMID may be on its way. These records are a stored format. */
export interface VmidNote {
  vmid: number;
  write: string;
  /** The guest is to have this name. It is absent when the request is to delete it. */
  machine?: string;
  at: number;
}

type Claimant = Pick<VmidNote, 'write' | 'machine'>;

const LAST_VMID = 999_999_999;

/**
 * The cluster reserves no id, so those who share a store tell each other which they are about to
 * use. That only makes collisions rare: the server decides them, and the mark shows who won.
 */
export class Vmids {
  private readonly cluster: Cluster;
  private readonly range: ProxmoxConnection['vmidRange'];

  constructor(cluster: Cluster, range: ProxmoxConnection['vmidRange']) {
    this.cluster = cluster;
    this.range = range;
  }

  /** Notes and returns a free id outside `avoided`, which is `earlier` for as long as that is to be had. */
  async choose(claimant: Claimant, earlier?: number, avoided: number[] = []): Promise<number> {
    const used = await this.cluster.rows();
    return this.exclusively(async () => {
      const noted = await this.notedByOthers(claimant);
      const isAvailable = async (vmid: number) =>
        !noted.has(vmid) && !avoided.includes(vmid) && this.cluster.isFree(vmid);
      if (earlier && (await isAvailable(earlier))) return this.note(earlier, claimant);

      const first = this.range?.first ?? Number(await this.cluster.api.get('/cluster/nextid'));
      const last = this.range?.last ?? LAST_VMID;
      for (let vmid = first; vmid <= last; vmid++) {
        if (!used.has(vmid) && (await isAvailable(vmid))) return this.note(vmid, claimant);
      }
      throw new DriverError('invalid', `No VMID from ${first} to ${last} is free.`);
    });
  }

  /** Claims an id that the files ask for. */
  claim(claimant: Claimant, vmid: number): Promise<number> {
    return this.exclusively(async () => {
      const rival = (await this.notedByOthers(claimant)).get(vmid);
      const lateUntil = rival ? steadyTimeOf(rival.at) + LATE_ARRIVAL_MS : 0;
      while (await this.cluster.isFree(vmid)) {
        const isNoted = rival && (await this.noteOn(vmid));
        if (!isNoted || performance.now() >= lateUntil) return this.note(vmid, claimant);
        await sleep(250);
      }
      throw new DriverError('conflict', `VMID ${vmid} belongs to another guest.`);
    });
  }

  async note(vmid: number, claimant: Claimant): Promise<number> {
    const note: VmidNote = { vmid, ...claimant, at: Date.now() };
    await this.host.records?.put(String(vmid), note);
    return vmid;
  }

  async noteOn(vmid: number): Promise<VmidNote | undefined> {
    const note = (await this.host.records?.get(String(vmid))) as VmidNote | undefined;
    return note && !this.isStale(note) ? note : undefined;
  }

  async drop(vmid: number, write: string): Promise<void> {
    if ((await this.noteOn(vmid))?.write !== write) return;
    await this.host.records?.put(String(vmid), undefined);
  }

  private get host() {
    return this.cluster.api.host;
  }

  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.host.limit('vmid', 1, work);
  }

  private isStale({ at }: VmidNote): boolean {
    return ageOf(at) > this.host.operationTimeoutMs + LATE_ARRIVAL_MS;
  }

  /** This also clears away what killed processes have left. */
  private async notedByOthers({ write }: Claimant): Promise<Map<number, VmidNote>> {
    const { records } = this.host;
    const live = new Map<number, VmidNote>();
    for (const note of ((await records?.all()) ?? []) as VmidNote[]) {
      if (this.isStale(note)) await records?.put(String(note.vmid), undefined);
      else if (note.write !== write) live.set(note.vmid, note);
    }
    return live;
  }
}
