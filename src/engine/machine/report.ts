import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { SaltStyle, SilentMoment, StyledEvent } from '../../drivers/contract/salt-style.ts';
import type { EventPayloads, EventType } from '../../events/catalogue.ts';
import { draftEvent } from '../../events/draft.ts';
import type { EventDraft } from '../../events/event.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type {
  DeployProgress,
  MachineOutcome,
  MachineProgress,
  MachineStatus,
  Note,
} from '../../store/records/run-state.ts';
import { Redactor, type SecretSource } from './redactor.ts';

/** A machine that is retried for a long time keeps the start and the end of its story. */
const MOST_NOTES = 60;

const GONE_NOTES = {
  deleted: 'Destroyed.',
  destroyed: 'Destroyed.',
  absent: 'It was already gone.',
  'set aside': 'Set aside, with its disks.',
};

const union = (earlier: string[] = [], later: string[]): string[] => [
  ...new Set([...earlier, ...later]),
];

type Filtered = keyof NonNullable<MachineSpec['eventFilters']>;

/**
 * Gathers one machine's progress and events until they are committed, together with the change
 * that they tell of. Nothing enters it without its secrets being redacted.
 */
export class MachineReport {
  readonly runId: string;
  readonly target: Target;
  progress: MachineProgress;
  private readonly profile?: string;
  private readonly mapId?: string;
  private events: EventDraft[] = [];
  private readonly files?: SecretSource;
  private redactor: Redactor;
  private spec?: MachineSpec;
  private style?: SaltStyle;
  /** Events that have the machine's id take it from here. */
  private machineId?: string;

  constructor(
    runId: string,
    subject: {
      target: Target;
      profile?: string;
      mapId?: string;
      found?: { id: string };
      machine?: Machine;
    },
    from: MachineProgress,
    files?: SecretSource,
  ) {
    this.files = files;
    this.redactor = new Redactor(files);
    this.runId = runId;
    this.target = subject.target;
    this.profile = subject.profile;
    this.mapId = subject.machine?.mapId ?? subject.mapId;
    this.progress = from;
    this.machineId = (subject.machine ?? subject.found)?.id;
  }

  /** The fields with which salt-cloud's events name a machine. */
  get identity() {
    const { name, provider, driver } = this.target;
    return { name, profile: this.profile ?? '', provider: `${provider}:${driver}`, driver };
  }

  useSpec(spec: MachineSpec): void {
    this.redactor = new Redactor(this.files, spec);
    this.spec = spec;
  }

  redact(text: string): string {
    return this.redactor.message(text);
  }

  useStyle(style: SaltStyle | undefined): void {
    this.style = style;
  }

  emit<Type extends EventType>(type: Type, fields: Omit<EventPayloads[Type], 'run'>): void {
    const occasion = { moment: type, fields, id: this.machineId, spec: this.spec };
    this.publish(this.style?.eventsFor(occasion) ?? [{ type, fields }]);
  }

  /** Publishes what salt-cloud's driver for this cloud fires at that moment, if anything. */
  passed(moment: SilentMoment, given: Machine, more?: { host: string }): void {
    if (!this.style) return;
    const machine = this.redactor.machine(given);
    const fields = { name: this.target.name, ...more };
    this.machineId = machine.id;
    this.publish(
      this.style.eventsFor({ moment, fields, id: machine.id, machine, spec: this.spec }),
    );
  }

  /** Keeps what is to be said of the machine once it is gone. */
  destroying(machine: Machine): void {
    this.machineId = machine.id;
    this.working('destroying');
    if (this.style) this.update({ saltResult: this.style.destroyResultOf(machine) });
  }

  working(activity: string): void {
    this.update({ status: 'working', activity, startedAt: this.progress.startedAt ?? Date.now() });
  }

  note(text: string, details: Pick<Note, 'location' | 'failure'> = {}): void {
    const notes = [
      ...this.progress.notes,
      { at: Date.now(), text: this.redactor.message(text), ...details },
    ];
    if (notes.length > MOST_NOTES) notes.splice(MOST_NOTES / 2, 1);
    this.update({ notes });
  }

  warn(text: string): void {
    this.update({
      warnings: [...new Set([...this.progress.warnings, this.redactor.message(text)])],
    });
  }

  stepDone(step: string, unusedAddresses: string[]): void {
    this.update({ stepsDone: [...this.progress.stepsDone, step], unusedAddresses });
  }

  waiting(activity: string): void {
    this.update({ status: 'waiting', activity });
  }

  deploy(news: DeployProgress): void {
    const { machine = this.progress.deploy?.machine, ...told } = news;
    this.update({ deploy: { ...this.progress.deploy, ...this.redactor.data(told), machine } });
  }

  awaitsReady(machine: MachineProgress['unready']): void {
    this.update({ unready: machine });
  }

  ready({ name, location, publicIps, privateIps }: Machine): void {
    this.emit('machine.ready', { name, location, public_ips: publicIps, private_ips: privateIps });
    this.note('It is ready.');
    this.update({ readyAt: Date.now() });
  }

  owesService(isOwedService: boolean): void {
    this.update({ isOwedService });
  }

  attempting(changes: string[]): void {
    this.update({ attempted: union(this.progress.attempted, changes) });
  }

  changed(changes: string[]): void {
    this.update({ changes: union(this.progress.changes, changes) });
  }

  /** A start that only ended the stop for these changes is no change of its own. */
  updated(changes: string[]): void {
    this.update({ changes });
  }

  replaced(): void {
    this.update({ replaced: true });
  }

  tornDown(outcome: string): void {
    this.note(outcome);
    this.update({ teardown: outcome });
  }

  /** The machine itself is gone. What goes with it may still have to be released. */
  gone(how: keyof typeof GONE_NOTES): void {
    this.emit(`machine.${how === 'set aside' ? 'deleted' : how}`, { name: this.target.name });
    this.note(GONE_NOTES[how]);
    this.update({ isGone: true });
  }

  /**
   * Notes how the machine is to end. The metadata, labels and tags of a machine that existed are
   * left out, because we cannot tell which of somebody else's values are secret.
   */
  reached(outcome: MachineOutcome): void {
    if (outcome.status === 'destroyed') return this.update({ outcome });
    const machine =
      outcome.status === 'created'
        ? this.redactor.machine(outcome.machine)
        : { ...outcome.machine, labels: undefined, tags: undefined, extra: {} };
    this.update({ outcome: { ...outcome, machine } });
  }

  /** Ends the machine with the outcome that it last reached, and announces that. */
  succeeded(): void {
    const { outcome } = this.progress;
    if (!outcome) throw new Error('No step has given the machine an outcome.');
    if (outcome.status === 'destroyed') return this.end('destroyed', {});

    const { status, machine } = outcome;
    const { name, location, publicIps, privateIps } = machine;
    if (status === 'created') {
      const addresses = { public_ips: publicIps, private_ips: privateIps };
      this.machineId = machine.id;
      if (this.style) {
        this.update({ saltResult: this.spec && this.style.createResultOf(machine, this.spec) });
      }
      this.emit('machine.created', { ...this.identity, location, ...addresses });
      this.note('Created.', { location });
    } else {
      this.emit('machine.existing', { name, location });
    }
    this.end(status, { machine });
  }

  failed({ kind, message }: Failure): void {
    const failure = { kind, message: this.redactor.message(message) };
    const { profile } = this;
    this.emit('machine.failed', { ...this.identity, profile, kind, error: failure.message });
    this.end(kind === 'dependency' ? 'skipped' : 'failed', { failure });
  }

  cancelled(reason: string): void {
    this.emit('machine.cancelled', { name: this.target.name, reason });
    this.end('cancelled', { reason });
  }

  /** Hands over what has been gathered since the last call. */
  take(): { progress: MachineProgress; events: EventDraft[] } {
    this.update({ revision: this.progress.revision + 1 });
    const { progress, events } = this;
    this.events = [];
    return { progress, events };
  }

  private publish(events: StyledEvent[] = []): void {
    for (const { type, fields, text } of events) {
      const payload = {
        ...fields,
        run: this.runId,
        maps: [this.mapId ?? null],
      } as EventPayloads[EventType];
      const step = type.startsWith('machine.') ? type.slice('machine.'.length) : '';
      const filter = this.spec?.eventFilters?.[step as Filtered];
      this.events.push(draftEvent(type, payload, { secrets: this.redactor.secrets, filter, text }));
    }
  }

  private end(status: MachineStatus, details: Partial<MachineProgress>): void {
    this.update({ status, activity: undefined, endedAt: Date.now(), ...details });
    delete this.progress.outcome;
  }

  private update(changes: Partial<MachineProgress>): void {
    this.progress = { ...this.progress, ...changes };
  }
}
