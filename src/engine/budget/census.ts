/** Finds out which machines of a map are out of service. It holds no lock, and changes nothing. */
import pLimit from 'p-limit';
import { startStopwatch } from '../../base/clock.ts';
import { hideSecrets } from '../../base/secrets.ts';
import { sleep } from '../../base/time.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { splitAtOutput } from '../../events/confidential.ts';
import type { Member, Outage, Roster } from '../../plan/budget.ts';
import { groupByName, incarnationOf } from '../../plan/identity.ts';
import type { AccountListing } from '../../plan/knowledge.ts';
import { machineKey } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { isOutOfService, machineRecords, type MachineRecord } from '../../store/records/ledger.ts';
import { listAccount, type Clouds } from '../cloud/clouds.ts';

const PROBES_AT_ONCE = 32;
/** One lost packet must not make a machine pass for one that is already out of service. */
const SECOND_TRY_MS = 250;
/** A census is used for this many times its own duration, so its cost is a small share at any size. */
const LIFE_PER_DURATION = 20;
/** A map of at most this many machines is counted afresh before each one goes down. */
const ALWAYS_AFRESH = 8;
const ANSWER_LENGTH = 300;

type Finding = Omit<Outage, 'name'> | undefined;

export interface CensusOptions {
  store: Store;
  clouds: Clouds;
  roster: Roster;
  /** Ends the probes, which then reject with the signal's reason. */
  signal?: AbortSignal;
}

export class Census {
  /** This holds each machine that was out of service when it was last looked at, by key. */
  readonly outages = new Map<string, Outage>();
  private readonly options: CensusOptions;
  private readonly members: Map<string, Member>;
  private readonly ignored: Set<string>;
  private readonly locations = new Map<string, string>();
  private readonly inTurn = pLimit(PROBES_AT_ONCE);
  private ageMs = () => Infinity;
  private lifeMs = 0;

  constructor(options: CensusOptions) {
    const { members, ignored } = options.roster;
    this.options = options;
    this.ignored = new Set(ignored);
    this.members = new Map(members.map((member) => [machineKey(member.target), member]));
    for (const key of ignored) this.members.delete(key);
  }

  /** Tells whether a machine may go down on the strength of what is known. */
  get isFresh(): boolean {
    return this.members.size > ALWAYS_AFRESH && !this.isOlderThan(0);
  }

  isOlderThan(milliseconds: number): boolean {
    return this.ageMs() > Math.max(this.lifeMs, milliseconds);
  }

  /** Tells whether the machine counts. One that bears the map's id joins the census. */
  includes(target: Member['target'], mapId: string | undefined): boolean {
    const key = machineKey(target);
    if (this.members.has(key)) return true;
    if (mapId === undefined || mapId !== this.options.roster.mapId) return false;
    if (!this.ignored.has(key)) this.members.set(key, { target, isUnlisted: true });
    return this.members.has(key);
  }

  /** Looks at every machine, with one listing for each account that `known` lacks. */
  async take(known?: Map<string, AccountListing>): Promise<void> {
    const startedAt = performance.now();
    const accesses = new Map(
      [...this.members.values()].map(({ target }) => [target.account, target]),
    );
    const listings = new Map<string, AccountListing>();
    const listAll = [...accesses].map(async ([account, access]) => {
      const listing = known?.get(account) ?? (await this.list(access));
      listings.set(account, listing);
      for (const { name, mapId } of [...listing.machines.values()].flat()) {
        this.includes({ ...access, name }, mapId);
      }
    });
    await Promise.all(listAll);

    const members = [...this.members];
    const records = await machineRecords.getMany(this.options.store, [...this.members.keys()]);
    const lookAll = members.map(async ([key, member], index) => {
      const { machines, problem } = listings.get(member.target.account) ?? {};
      const namesakes = machines?.get(member.target.name) ?? [];
      const machine = namesakes.find(({ state }) => state === 'running') ?? namesakes[0];
      if (machine) this.locations.set(key, machine.location);
      // The listing may be that of a plan which had no need of this machine's addresses.
      const unknown = known && member.spec && machine?.unknownAddresses;
      const doubt = machine ? unknown?.mayArrive && unknown.reason : problem;
      if (doubt) this.note(member, { kind: 'unknown', detail: doubt });
      else this.note(member, await this.judge(member, machine, records[index]).catch(asUnknown));
    });
    await Promise.all(lookAll);
    // A listing may lag, and may lack the addresses that a probe needs.
    const isDoubtful = ({ kind }: Outage) => kind === 'missing' || kind === 'unknown';
    await this.recheck([...this.outages].flatMap(([key, one]) => (isDoubtful(one) ? key : [])));

    this.ageMs = startStopwatch();
    this.lifeMs = LIFE_PER_DURATION * (performance.now() - startedAt);
  }

  /** Reads those machines again, one by one. One that has never been seen anywhere stays as it is. */
  async recheck(keys: string[], seenIn?: string): Promise<void> {
    if (keys.length === 0) return;
    const { store, clouds } = this.options;
    const records = await machineRecords.getMany(store, keys);
    const lookAll = keys.map(async (key, index) => {
      const [member, record] = [this.members.get(key), records[index]];
      const seen = [record?.known?.location, this.locations.get(key), seenIn];
      const places = new Set(seen.filter((location) => location !== undefined));
      if (!member || places.size === 0) return;
      const look = async () => {
        const driver = await clouds.driverFor(member.target);
        let machine: Machine | undefined;
        for (const location of places) {
          machine ??= await driver.find({ name: member.target.name, location });
        }
        return this.judge(member, machine, record);
      };
      this.note(member, await look().catch(asUnknown));
    });
    await Promise.all(lookAll);
  }

  private async list(access: Member['target']): Promise<AccountListing> {
    const isProbed = ({ name }: Machine) =>
      this.members.get(machineKey({ ...access, name }))?.spec !== undefined;
    const { machines, problem } = await listAccount(this.options.clouds, access, {
      needsAddresses: isProbed,
    });
    return { machines: groupByName(machines), problem };
  }

  private note({ target }: Member, finding: Finding): void {
    if (finding) this.outages.set(machineKey(target), { name: target.name, ...finding });
    else this.outages.delete(machineKey(target));
  }

  private async judge(member: Member, machine?: Machine, record?: MachineRecord): Promise<Finding> {
    if (!machine) return member.isUnlisted && !record?.replacing ? undefined : { kind: 'missing' };
    if (machine.unreachable) return { kind: 'unknown', detail: machine.unreachable };
    if (machine.state !== 'running') return { kind: 'stopped' };
    const isUndeployed = member.deploys === true && machine.pendingDeploy !== undefined;
    if (machine.notReady || machine.unfinished || isUndeployed) return { kind: 'unfinished' };
    // A request may be on its way that takes it down, or it may go on serving.
    const isOpen = isOutOfService(record) && !wasFinishedElsewhere(machine, record);
    if (isOpen || record?.intent?.purpose === 'remove' || machine.changing) {
      return { kind: 'unknown', detail: `A run has not finished with ${machine.name}.` };
    }
    if (member.obstacle) return { kind: 'unknown', detail: member.obstacle };
    // All ask their load balancers at once, so that they share one listing.
    const [failure, absence] = await Promise.all([
      this.probe(member, machine, record),
      this.checkBalancers(member, machine).catch(asUnknown),
    ]);
    return failure ?? absence;
  }

  private async checkBalancers(member: Member, machine: Machine): Promise<Finding> {
    const { target, loadBalancers: names } = member;
    if (!names) return undefined;
    const { balancers } = await this.options.clouds.driverFor(target);
    if (!balancers) return undefined;
    try {
      const [named, joined] = await Promise.all([
        balancers.resolve(names, machine.location),
        balancers.membershipsOf(machine),
      ]);
      return named.every((id) => joined.includes(id)) ? undefined : { kind: 'detached' };
    } catch (error) {
      // The files may be about to move the machine to where its load balancers are.
      if (isFailure(error, 'not-found', 'invalid')) return undefined;
      throw error;
    }
  }

  /** Asks the machine's probe, twice if it fails, whatever the machine's marks say. */
  async probe({ spec }: Member, machine: Machine, record?: MachineRecord): Promise<Finding> {
    const { store, clouds, signal } = this.options;
    const lifecycle = spec?.lifecycle;
    if (!spec || !lifecycle?.ready) return undefined;
    const { check } = lifecycle.ready;
    const { MASTER_FAILED, probeOnce } = await import('../lifecycle/probe.ts');
    const pin = record?.hostKey?.machine === incarnationOf(machine) ? record.hostKey : undefined;
    const target = {
      store,
      driver: await clouds.driverFor(spec),
      clouds,
      prober: clouds.prober,
      machine,
      lifecycle,
      reason: 'check' as const,
      // Only the holder of a machine's lock may pin its host key.
      pinned: { expected: pin && [pin.key], pin: () => Promise.resolve() },
      secrets: spec.secrets.map(({ value }) => value),
    };
    const ask = () => this.inTurn(() => probeOnce(check, target, signal));
    if ((await ask()) === undefined) return undefined;
    await sleep(SECOND_TRY_MS);
    const answer = await ask();
    if (answer === undefined) return undefined;
    // Everyone may see a plan, so what the machine printed is left out.
    const detail = hideSecrets(splitAtOutput(answer)[0], target.secrets, ANSWER_LENGTH);
    const hasAddress = machine.publicIps.length + machine.privateIps.length > 0;
    const isUnknown = (machine.unknownAddresses && !hasAddress) || answer.startsWith(MASTER_FAILED);
    return { kind: isUnknown ? 'unknown' : 'failing', detail };
  }
}

/** A run on another store may have finished the replacement that this store's record has open. */
function wasFinishedElsewhere(machine: Machine, record?: MachineRecord): boolean {
  if (!record?.replacing || record.intent || record.restart) return false;
  return !machine.isSuccessor && incarnationOf(machine) !== record.replacing.machine;
}

function asUnknown(error: unknown): Finding {
  if (error instanceof DriverError) return { kind: 'unknown', detail: error.message };
  throw error;
}
