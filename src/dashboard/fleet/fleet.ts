import { path, type FleetJson, type MachineJson, type PowerAction } from '../api.ts';
import { machineStepOf } from '../session/events.ts';
import type { News } from '../session/feed.ts';
import { Observable } from '../session/observable.ts';
import { problemOf, type DashboardSession } from '../session/session.ts';

/** A listing spends the cloud's API quota, so events never cause them closer together. */
const SHORTEST_AGE_MS = 15_000;
/** What happens behind the daemon's back raises no event. */
const LONGEST_AGE_MS = 300_000;
/** Reading what the daemon knows asks no cloud. It is done this often even without an event. */
const READ_MS = { busy: 1000, idle: 5000 };
/** A large answer is asked for less often, so that watching takes a small share of the daemon. */
const REST_PER_READ = 4;
const TICK_MS = 250;
/** A pass begins its repair at once, and a row that it has found missing says so for this long. */
const MISSING_MS = 2000;
/** After these events, only a listing tells all that has changed. */
const DOUBTS = /^cloudctl\/(run\/[^/]+\/finished|machine\/[^/]+\/preempted)$/;
const { compare } = new Intl.Collator('en', { numeric: true });

type Remarks = Pick<MachineJson, 'work' | 'failure'>;

export const keyOf = ({ provider, location, name, id }: MachineJson): string =>
  [provider, location, name, id].join();

/** Gives the path of a machine, or of an action on it, which no namesake can be mistaken for. */
export const pathOf = ({ name, provider, id, location }: MachineJson, action = ''): string =>
  `${path`v1/machines/${name}`}${action && `/${action}`}?${path`provider=${provider}&location=${id || location}`}`;

/** Follows what the daemon knows of the fleet, and has it list the clouds when that is due. */
export class Fleet extends Observable {
  machines: MachineJson[] = [];
  known: FleetJson | undefined;
  error: Error | undefined;
  isListing = false;
  private readonly session: DashboardSession;
  /** This tab has asked for these actions, and the daemon does not tell of them. They go by row. */
  private readonly requests = new Map<string, Remarks & { state: MachineJson['state'] }>();
  /** The tab learnt at these times that a machine which it had shown is missing. They go by name. */
  private readonly losses = new Map<string, number>();
  private listedAt = -Infinity;
  private readAt = -Infinity;
  private restMs = 0;
  private openReads = 0;
  private isDoubtful = false;
  private isBehind = false;

  constructor(session: DashboardSession) {
    super();
    this.session = session;
    session.feed.listen((news) => this.hear(news));
  }

  /** Keeps up while the tab is in view, until the returned function is called. */
  watch(): () => void {
    this.keepUp();
    const timer = setInterval(() => this.keepUp(), TICK_MS);
    return () => clearInterval(timer);
  }

  async list(): Promise<void> {
    if (this.isListing) return;
    this.isListing = true;
    this.isDoubtful = false;
    this.changed();
    await this.read('v1/fleet?refresh');
    if (this.error) this.isDoubtful = true;
    this.listedAt = performance.now();
    this.isListing = false;
  }

  /** Its course and its failure show in the machine's row, whatever is open meanwhile. */
  async switchPower(machine: MachineJson, action: PowerAction): Promise<void> {
    const key = keyOf(machine);
    const { state, lost_on_stop: lost } = machine;
    const work = { action, has_begun: true, activity: null, run: '' };
    this.requests.set(key, { state, work, failure: null });
    this.arrange();

    const consent = action === 'stop' && lost ? '&discard_local_ssd=true' : '';
    const error = await this.session.post(pathOf(machine, action) + consent).then(
      () => undefined,
      (failure: Error) => failure,
    );
    await this.read('v1/fleet');
    this.requests.delete(key);
    // A failure that has a kind has reached the machine, and the daemon remembers it.
    if (error && !problemOf(error)?.kind) {
      const failure = { action, message: error.message, at: new Date().toISOString() };
      this.requests.set(key, { state, work: null, failure });
    }
    this.arrange();
  }

  private keepUp(): void {
    if (document.hidden || this.openReads > 0) return;
    const now = performance.now();
    const isBusy = this.known?.is_listing || this.machines.some(({ work }) => work);
    const readMs = this.isBehind ? 0 : READ_MS[isBusy ? 'busy' : 'idle'];
    const listMs = this.isDoubtful && !this.known?.is_listing ? SHORTEST_AGE_MS : LONGEST_AGE_MS;
    if (now - this.listedAt > listMs) void this.list();
    else if (now - this.readAt > Math.max(readMs, this.restMs)) void this.read('v1/fleet');
  }

  /** A failure keeps the rows. */
  private async read(route: string): Promise<void> {
    const began = performance.now();
    this.isBehind = false;
    this.openReads++;
    try {
      this.known = await this.session.get<FleetJson>(route);
      this.known.machines.sort((a, b) => compare(a.name, b.name));
      this.error = undefined;
    } catch (error) {
      this.error = error as Error;
    }
    this.openReads--;
    this.readAt = performance.now();
    // The time of a listing is the cloud's, and not the daemon's.
    this.restMs = this.isListing || this.error ? 0 : REST_PER_READ * (this.readAt - began);
    this.arrange();
  }

  private arrange(): void {
    const present = new Set(this.machines.flatMap(({ id, name }) => (id ? name : [])));
    this.machines = (this.known?.machines ?? []).map((machine) =>
      this.withLoss(this.withRequest(machine), present.has(machine.name)),
    );
    this.changed();
  }

  private withRequest(machine: MachineJson): MachineJson {
    const request = this.requests.get(keyOf(machine));
    if (!request) return machine;
    const { state, ...remarks } = request;
    if (!machine.work && machine.state === state) return { ...machine, ...remarks };
    if (remarks.failure) this.requests.delete(keyOf(machine));
    return machine;
  }

  private withLoss(machine: MachineJson, wasPresent: boolean): MachineJson {
    const { name, state, work, found_missing_at } = machine;
    if (state !== 'missing' || !found_missing_at || !work) return machine;
    if (wasPresent) this.losses.set(name, performance.now());
    const isNews = performance.now() - (this.losses.get(name) ?? -Infinity) < MISSING_MS;
    return isNews ? { ...machine, work: { ...work, has_begun: false } } : machine;
  }

  private hear(news: News): void {
    if (typeof news === 'string' || DOUBTS.test(news.tag)) this.isDoubtful = true;
    if (typeof news === 'string' || machineStepOf(news) || news.tag.startsWith('cloudctl/run/')) {
      this.isBehind = true;
    }
  }
}
