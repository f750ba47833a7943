import type { PlaybookOutcome } from '../../ansible/playbooks/results.ts';
import { runPlaybook } from '../../ansible/playbooks/run.ts';
import { messageOf } from '../../base/errors.ts';
import type { Playbook } from '../../config/model/playbook.ts';
import { tellingOf } from '../../events/draft.ts';
import type { EventDraft } from '../../events/event.ts';
import { machineKey } from '../../plan/plan.ts';
import type { Backend, Change, Lease } from '../../store/backend.ts';
import { BackendError, LeaseLostError } from '../../store/errors.ts';
import {
  inOrder,
  loadPlaybooks,
  logNameOf,
  playbookHostsOf,
  playbookOrdersOf,
  playbookProgressOf,
} from '../../store/records/playbooks.ts';
import type { PlaybookRun, RunSummary } from '../../store/records/run-state.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { OutputLog } from '../deploy/output.ts';
import { waitForLease } from '../machine/lock.ts';
import { gatherCluster, type Batch } from './cluster.ts';

const LEASE_CHECK_MS = 1000;

export interface PlayerOptions {
  backend: Backend;
  clouds: Clouds;
  summary: RunSummary;
  /** This is the run's lease. */
  lease: Lease;
  cancellation: AbortSignal;
  onPlaybook: (playbook: PlaybookRun) => void;
}

export interface PlayOptions {
  /** Without a batch, the playbook runs on the whole map. */
  batch?: Batch;
  /** This is called once nothing but Ansible itself can keep the playbook from running. */
  onStart: () => Promise<void>;
}

/** Runs a run's playbooks one at a time, and stores how each fares. Playbooks are known by position. */
export class PlaybookPlayer {
  readonly playbooks: PlaybookRun[];
  private readonly options: PlayerOptions;
  /** Aborts when this process can no longer record what Ansible does. */
  private readonly lost = new AbortController();
  private readonly signal: AbortSignal;
  private readonly mapLeases: Lease[] = [];

  private constructor(options: PlayerOptions, playbooks: PlaybookRun[]) {
    this.options = options;
    this.playbooks = playbooks;
    this.signal = AbortSignal.any([options.cancellation, this.lost.signal]);
  }

  /** From its first play until `work` ends, no other run of the map plays anything. */
  static async use<T>(options: PlayerOptions, work: (player: PlaybookPlayer) => Promise<T>) {
    const { backend, summary } = options;
    const player = new PlaybookPlayer(options, await loadPlaybooks(backend.store, summary));
    const leaseCheck = setInterval(() => player.inBackground(player.commit({})), LEASE_CHECK_MS);
    try {
      return await work(player);
    } finally {
      clearInterval(leaseCheck);
      await Promise.allSettled(player.mapLeases.map((lease) => backend.leases.release(lease)));
    }
  }

  /** Resolves to undefined if the run is cancelled. It rejects only if the run must be given up. */
  async play(index: number, options: PlayOptions): Promise<PlaybookOutcome | undefined> {
    try {
      await this.takeTurn(index);
      return await this.runAnsible(index, options);
    } catch (error) {
      this.lost.signal.throwIfAborted();
      if (error instanceof BackendError || error instanceof LeaseLostError) throw error;
      if (this.options.cancellation.aborted) return undefined;
      return { hosts: [], error: messageOf(error) };
    }
  }

  async update(index: number, change: Partial<PlaybookRun>, events: EventDraft[] = []) {
    const { summary, onPlaybook } = this.options;
    const before = this.playbooks[index];
    if (!before) return;
    const playbook = { ...before, ...change };
    this.playbooks[index] = playbook;
    const writes = [playbookProgressOf(summary.id).put(`${index}`, playbook)];
    await this.commit({ writes, events: tellingOf(summary.maps, events) });
    onPlaybook(playbook);
  }

  commit(change: Change): Promise<void> {
    const { backend, lease } = this.options;
    return backend.store.commit({ ...change, guards: [lease, ...this.mapLeases] });
  }

  /** A map need not have an id, so it is also known by its first machine. */
  private async takeTurn(index: number): Promise<void> {
    if (this.mapLeases.length > 0) return;
    const { backend, summary } = this.options;
    const first = await playbookHostsOf(summary.id).get(backend.store, '0');
    const keys = [
      ...(summary.mapId === undefined ? [] : [`playbooks/map/${summary.mapId}`]),
      ...(first ? [`playbooks/machine/${machineKey(first.body)}`] : []),
    ];
    const whileWaiting = async () => {
      this.signal.throwIfAborted();
      await this.show(index, "waiting for another run's playbooks");
    };
    for (const key of keys) this.mapLeases.push(await waitForLease(backend, key, whileWaiting));
  }

  private async runAnsible(index: number, { batch, onStart }: PlayOptions) {
    const { backend, clouds, summary } = this.options;
    const { signal } = this;
    const written = await this.definitionOf(index);
    const hosts = await inOrder(backend.store, playbookHostsOf(summary.id));
    const specs = hosts.map((spec) => clouds.sealer.reveal(spec, clouds.configuration));

    await this.show(index, 'waiting for SSH');
    const gathered = await gatherCluster({ backend, clouds, signal }, specs, written, batch);
    if ('error' in gathered) return gathered;

    const output = await OutputLog.open(backend.store, summary.id, logNameOf(written.name), false);
    await onStart();
    let isOver = false;
    try {
      return await runPlaybook({
        ...gathered,
        signal,
        onTask: (task) => isOver || this.inBackground(this.show(index, task)),
        onOutput: (text) => output.add(text),
      });
    } finally {
      isOver = true;
      await output.flush();
    }
  }

  private async definitionOf(index: number): Promise<Playbook> {
    const { backend, clouds, summary } = this.options;
    const order = await playbookOrdersOf(summary.id).get(backend.store, `${index}`);
    if (!order) throw new Error('The store no longer holds its definition.');
    return clouds.sealer.revealPlaybook(order, clouds.configuration);
  }

  private async show(index: number, activity: string): Promise<void> {
    if (this.playbooks[index]?.activity !== activity) await this.update(index, { activity });
  }

  private inBackground(commit: Promise<void>): void {
    commit.catch((error: unknown) => this.lost.abort(error));
  }
}
