import type { Machine } from '../../drivers/contract/driver.ts';
import type { Resource, Volume } from '../../drivers/contract/resources.ts';
import { DriverError, isFailure, type QuotaAmount } from '../../drivers/contract/errors.ts';
import { checkFree, otherHolders } from '../../drivers/kit/addresses.ts';
import { trackOf } from '../../plan/identity.ts';
import { refOf } from '../../store/records/ledger.ts';
import { StepFailure } from '../machine/errors.ts';
import { carryOut, lagBackoff, retryBackoff } from '../machine/intents.ts';
import { dropLeftover, sweep } from '../machine/leftovers.ts';
import { findMachine } from '../machine/settle.ts';
import { obtainAddresses } from './addresses.ts';
import { withholdNew } from './balancers.ts';
import { checkStillWanted, type SpecContext } from './context.ts';
import { newVolumesOf } from './volumes.ts';

/** The machine that has the name once the request has ended. */
export interface Arrival {
  machine: Machine;
  /** This is false when a run on another store made the machine first. */
  isOwn: boolean;
  /** These are given if the record no longer shows which volumes were made with the machine. */
  newVolumes?: Volume[];
}

/** The spec of this context has its references resolved. */
interface RequestContext extends SpecContext {
  /** This fingerprint of the spec is stored in each intent, to tell what it asked for. */
  request: string;
}

/** Asks for the machine at each location in turn, leaving those that the run has found full until last. */
export async function requestMachine(
  context: RequestContext,
  unfinished: Machine | undefined,
): Promise<Arrival> {
  const { lock, spec, signals } = context;
  const request = new MachineRequest(context, unfinished);
  const untried = new Set(spec.locations);
  const better = () => [...untried].find((one) => !signals.isAvoided(spec.account, one));
  const failures: DriverError[] = [];

  for (;;) {
    const begunAt = lock.record.intent?.location ?? request.unfinished?.location;
    const location = begunAt ?? better() ?? [...untried][0];
    if (location === undefined) throw summarise(failures);
    untried.delete(location);
    try {
      return await request.at(location, () => better() !== undefined);
    } catch (error) {
      if (error instanceof DriverError && request.unfinished)
        throw halfMade(error, request.unfinished);
      // One name can exist in two locations, so only a definite failure allows a move.
      const mayMove = isFailure(error, 'no-capacity', 'not-found', 'quota');
      if (!mayMove || lock.record.intent) throw error;
      failures.push(error);
    }
  }
}

function halfMade(error: DriverError, { id, location }: Machine): StepFailure {
  const message =
    `${error.message} It is half made, as ${id} in ${location}. ` +
    'The same command tries to finish it, and -d destroys it.';
  return new StepFailure({ kind: error.kind, message }, error);
}

function summarise(failures: DriverError[]): DriverError {
  const messages = new Set(failures.map(({ message }) => message));
  return new DriverError(failures.at(-1)?.kind ?? 'invalid', [...messages].join(' '));
}

/** The attempts to make one machine. Each location gets as many as its passing faults call for. */
class MachineRequest {
  /** An earlier request left this machine half made. While that is there, no other may be made. */
  unfinished?: Machine;
  private readonly context: RequestContext;
  private attempts = 0;

  constructor(context: RequestContext, unfinished: Machine | undefined) {
    this.context = context;
    this.unfinished = unfinished;
  }

  /**
   * A DriverError thrown here with no intent left open and nothing `unfinished` means that the machine
   * is definitely not at that location. `hasBetter` says whether an untried location has room, as far as the run knows.
   */
  async at(location: string, hasBetter: () => boolean): Promise<Arrival> {
    const { lock, spec, signals } = this.context;
    const { driver, report, record } = lock;
    // What a half-made machine was made from may be gone by now.
    const warnings = this.unfinished ? [] : await driver.check(spec, location);
    for (const warning of warnings) report.warn(warning);

    const demand = (await driver.quotas?.demandOf(spec, location)) ?? [];
    const checkObstacles = () => {
      if (this.unfinished) return;
      signals.checkQuotas(spec.account, demand);
      if (signals.isAvoided(spec.account, location) && hasBetter()) {
        throw new DriverError('no-capacity', `${location} had no room for another machine.`);
      }
    };
    if (!record.intent) checkObstacles();
    await withholdNew(this.context, location);

    const backoff = retryBackoff(lock);
    const catchingUp = lagBackoff(lock);
    for (;;) {
      const addresses = await obtainAddresses(this.context);
      // An address held under the machine's own name shows that it has been made after all.
      const isHeld = addresses.some(({ users }) => users.includes(spec.name));
      const holder = await this.findAt(isHeld ? spec.locations : []);
      if (holder && !holder.machine.unfinished) return this.arrivalOf(holder);
      this.unfinished = holder?.machine ?? this.unfinished;
      // A lagging read may lack what the open request has made, or name a holder that is gone.
      const mayBeOwn = Boolean(driver.readLagMs && record.intent);
      if (isHeld && !holder && !mayBeOwn) {
        if (await catchingUp.pause()) continue;
        throw new DriverError(
          'conflict',
          `Its address is held by another machine named ${spec.name}.`,
        );
      }
      // Until a read shows that machine, its address may name it by its id.
      const isTaken = addresses.some((address) => otherHolders(address, spec.name).length > 0);
      if (isTaken && mayBeOwn && (await catchingUp.pause())) continue;
      for (const address of addresses) checkFree(address, spec.name);

      const outcome = await this.attempt(location, addresses, checkObstacles);
      if (!(outcome instanceof DriverError)) return outcome;

      await this.tellRun(outcome, location, demand);
      if (outcome.kind !== 'transient' || !(await backoff.pause())) throw outcome;
    }
  }

  private async findAt(
    locations: string[],
  ): Promise<{ machine: Machine; location: string } | undefined> {
    for (const location of locations) {
      const machine = await findMachine(this.context.lock, location);
      if (machine) return { machine, location };
    }
    return undefined;
  }

  private arrivalOf({ machine, location }: { machine: Machine; location: string }): Arrival {
    const { record } = this.context.lock;
    const isOwn = record.intent?.location === location;
    record.intent = undefined;
    return this.accept(machine, isOwn);
  }

  /** Resolves to the failure if that is definite and has left no machine. */
  private async attempt(
    location: string,
    addresses: Resource[],
    checkObstacles: () => void,
  ): Promise<Arrival | DriverError> {
    const { lock, spec, request } = this.context;
    const { driver, report, record } = lock;
    const disks = driver.resources?.disksOf?.(spec, location) ?? [];
    const newVolumes = await newVolumesOf(this.context, location);
    const { unfinished } = this;
    const keeps = this.context.order.stakes?.keeps;
    let isAnnounced = false;
    let wasRepeated = false;

    try {
      report.working('creating');
      const machine = await carryOut(lock, {
        what: 'create',
        holder: record,
        purpose: 'make',
        request,
        location,
        beforeNewRequest: async (id) => {
          await checkStillWanted(this.context);
          checkObstacles();
          // An earlier request's disk that could not be released stays on record beside these.
          record.leftovers.push(...disks.map((disk) => ({ ...refOf(disk), madeBy: id })));
          if (!isAnnounced) this.announce(location, newVolumes);
          isAnnounced = true;
        },
        attempt(write) {
          wasRepeated = write.repeated;
          return driver.create({ spec, location, addresses, unfinished, keeps }, write);
        },
      });

      for (const served of [...addresses, ...disks]) dropLeftover(lock, served);
      lock.dropClaims();
      if (machine) record.known = trackOf(machine);
      const settled = machine?.changing ? await findMachine(lock, location) : machine;
      if (settled) return { machine: settled, isOwn: true, newVolumes };
      return new DriverError('conflict', 'It was created, but someone deleted it at once.');
    } catch (error) {
      if (!(error instanceof DriverError) || !record.intent) throw error;
      return this.afterFailure(error, location, wasRepeated);
    }
  }

  /** A failed request can leave a machine or a disk. Moving on before looking could make a twin. */
  private async afterFailure(
    failure: DriverError,
    location: string,
    wasRepeated: boolean,
  ): Promise<Arrival | DriverError> {
    const { lock } = this.context;
    lock.report.note(failure.message, { location, failure: failure.kind });
    const sentNothing = isFailure(failure, 'throttled', 'credential');
    const machine = sentNothing ? undefined : await findMachine(lock, location);
    lock.record.intent = undefined;

    if (!sentNothing) {
      this.unfinished = machine?.unfinished ? machine : undefined;
      lock.record.known = machine && trackOf(machine);
    }
    if (this.unfinished) return failure;
    if (machine) return this.accept(machine, wasRepeated || failure.kind !== 'conflict');
    if (!sentNothing) await sweep(lock, { only: ({ kind }) => kind === 'disk' });
    return failure;
  }

  private accept(machine: Machine, isOwn: boolean): Arrival {
    const { record } = this.context.lock;
    record.known = trackOf(machine);
    if (machine.managed) return { machine, isOwn };
    throw new StepFailure({
      kind: 'conflict',
      message: `A machine that cloudctl did not create has just taken the name in ${machine.location}.`,
    });
  }

  private async tellRun(failure: DriverError, location: string, demand: QuotaAmount[]) {
    const { signals, spec } = this.context;
    if (failure.kind === 'no-capacity') await signals.avoid(spec.account, location);
    if (failure.kind === 'quota') await signals.exhaust(spec.account, failure, demand);
  }

  private announce(location: string, newVolumes: Volume[]): void {
    const { lock, spec } = this.context;
    const { report, driver } = lock;
    const attempt = ++this.attempts;
    report.emit('machine.requesting', { ...report.identity, location, attempt });
    report.note(`Requested (attempt ${attempt}).`, { location });

    const volumes = driver.resources?.volumesOf(spec) ?? [];
    if (volumes.length > 0) report.emit('machine.attaching_volumes', { name: spec.name, volumes });
    for (const volume of newVolumes) report.emit('disk.creating', { ...volume, location });
  }
}
