import { ageOf } from '../../base/clock.ts';
import type { CreateRequest, Machine, Write } from '../contract/driver.ts';
import { DriverError, isFailure } from '../contract/errors.ts';
import { RequestSender } from './request-sender.ts';
import { incarnationOf, isOn, mayVanish, type Guest } from './guest.ts';
import { GuestWriter } from './guest-writer.ts';
import { GuestMaker, type MadeGuest, type CreateDependencies } from './guest-maker.ts';
import { marksOfSpec, withMark } from './marks.ts';
import { cloneConfig, isLargeEnough } from './parameters.ts';
import { removeGuest } from './removal.ts';
import type { ProxmoxSettings } from './settings.ts';

const mayPass = (error: DriverError) =>
  !error.definite || isFailure(error, 'transient', 'throttled', 'credential');

/** A guest that has stood unattended for longer may have been put to use by hand. */
const UNATTENDED_MS = 3_600_000;

/** One call of `create`: it makes the guest or picks it up, and takes it through what is left. */
export class GuestCreation {
  private readonly dependencies: CreateDependencies;
  private readonly request: CreateRequest<ProxmoxSettings>;
  private readonly write: Write;
  private readonly sender: RequestSender;

  constructor(
    dependencies: CreateDependencies,
    request: CreateRequest<ProxmoxSettings>,
    write: Write,
  ) {
    this.dependencies = dependencies;
    this.write = write;
    this.sender = new RequestSender(dependencies.cluster.api, write, 'create');

    // What this very write left is picked up from its checkpoint, and is still its own to remove.
    const { last, facts } = this.sender;
    const isOwn = last && request.unfinished?.incarnation === incarnationOf(last.vmid, write.id);
    this.request = isOwn ? { ...request, unfinished: undefined } : request;
    if (last && ageOf(last.sentAt) > UNATTENDED_MS && request.unfinished) facts.hasRun = true;
  }

  async run(): Promise<Machine | undefined> {
    const { writer, failure } = await this.obtain();
    const { undoing } = this.sender.facts;
    const verdict = undoing ? new DriverError(undoing.kind, undoing.message) : failure;
    if (verdict && !this.request.unfinished) return this.giveUp(writer, verdict);

    try {
      await this.finish(writer);
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      // The guest exists, so only this same write may go on with it.
      if (mayPass(error)) throw error.with({ definite: false });
      return this.giveUp(writer, error);
    }
    return this.describe(writer);
  }

  private async obtain(): Promise<MadeGuest> {
    const { dependencies, request, write, sender } = this;
    const { last, facts } = sender;
    const incarnation = request.unfinished?.incarnation ?? last?.incarnation;
    if (!incarnation || (!request.unfinished && last?.step === 'make')) {
      return new GuestMaker(dependencies, request, write, sender).run();
    }

    if (last) {
      const outcome = await new GuestWriter(
        dependencies.cluster,
        sender,
        last.incarnation,
      ).settle();
      if (last.step === 'start' && outcome === 'applied') facts.hasRun = true;
    }
    return { writer: new GuestWriter(dependencies.cluster, sender, incarnation) };
  }

  /** Every step is safe to repeat, and does nothing if the guest has gone. */
  private async finish(writer: GuestWriter): Promise<void> {
    const { spec, unfinished } = this.request;
    const { settings } = spec;
    const mark = (await writer.read())?.mark;
    if (mark) await this.dependencies.vmids.drop(writer.vmid, mark.request);
    if (!mark?.stage) return;

    if (settings.clone) {
      const isRepeat = unfinished !== undefined || this.sender.last?.step !== 'make';
      await writer.configure((guest) => cloneConfig(settings, guest, isRepeat), true);
    }
    for (const [disk, size] of Object.entries(settings.resize)) {
      await writer.act('resize', (guest) => {
        if (isLargeEnough(guest.config[disk], size)) return undefined;
        return { method: 'PUT', path: '/resize', params: { disk, size } };
      });
    }
    await writer.turn('start');
    this.sender.facts.hasRun = true;
    await writer.configure((guest) => this.lastTouch(guest));
  }

  private lastTouch({ mark, config }: Guest) {
    if (!mark?.stage) return undefined;
    const { spec } = this.request;
    const finished = { ...mark, ...marksOfSpec(spec), stage: undefined, inherited: undefined };
    const isProtected = isOn(config['protection']);
    const isKept = isProtected && mark.inherited !== 'protection';
    const protection = isKept || isOn(spec.settings.parameters['protection']);
    return {
      description: withMark(config['description'] ?? '', finished),
      protection: protection === isProtected ? undefined : protection,
    };
  }

  private async describe(writer: GuestWriter): Promise<Machine | undefined> {
    const guest = await writer.read();
    // The agent of a VM that has only just started is sure to be silent.
    const machine =
      guest && (await this.dependencies.finder.describe(guest, () => guest.type === 'lxc'));
    if (machine?.unreachable) throw new DriverError('transient', machine.unreachable);
    return machine?.incarnation === guest?.incarnation ? machine : undefined;
  }

  /** Removes the guest if nothing can be lost with it, and throws the failure as definite. */
  private async giveUp(writer: GuestWriter, failure: DriverError): Promise<never> {
    const { kind, message } = failure;
    try {
      if (await this.isDisposable(writer)) {
        this.sender.facts.undoing = { kind, message };
        await removeGuest(writer, this.dependencies.vmids, this.write.id);
      }
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      if (mayPass(error)) throw error.with({ definite: false });
      this.write.warn(
        `Guest ${writer.vmid} is unfinished and could not be removed. ${error.message}`,
      );
    }
    await this.dependencies.vmids.drop(writer.vmid, this.write.id);
    throw new DriverError(kind, message, { definite: true });
  }

  private async isDisposable(writer: GuestWriter): Promise<boolean> {
    if (this.request.unfinished || this.sender.facts.hasRun) return false;
    const guest = await writer.read();
    if (!guest?.mark?.stage || guest.mark.request !== this.write.id) return false;
    return !mayVanish(guest) && !(await writer.isRunning(guest));
  }
}
