import { messageOf } from '../../base/errors.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { splitAtOutput } from '../../events/confidential.ts';
import { redact } from '../../events/serializer.ts';
import type { RecordWrite } from '../../store/backend.ts';
import { auditWrites, newAuditEntry, type AuditEntry } from '../../store/records/audit.ts';
import { StepFailure } from './errors.ts';
import type { MachineReport } from './report.ts';

/** A cloud's message may be a whole page of HTML. */
const LONGEST_MESSAGE = 1000;

/** The words are public, and docs/reference/audit.md explains each. */
type Operation =
  | 'create'
  | 'destroy'
  | 'start'
  | 'stop'
  | 'reboot'
  | 'update'
  | 'adopt'
  | 'mark'
  | 'reserve'
  | 'release'
  | 'attach'
  | 'join'
  | 'leave'
  | 'set-aside'
  | 'put-back'
  | 'discard'
  | 'clean-up'
  | 'call';

/** Says what a write does: its operation, and after a space what that concerns. It holds no setting's value. */
export type WriteSummary = Operation | `${Operation} ${string}`;

/** Says for whom the writes under a lock are made, and what they are filed under. */
export interface Origin extends Pick<AuditEntry, 'machine' | 'mentions' | 'mapId'> {
  caller: string;
  /** The caller has given these values, which may be secret, and which a cloud may quote. */
  withheld?: string[];
}

/** Gathers the audit entries of one lock's writes, which then need no commit of their own. */
export class Trail {
  private readonly origin: Origin;
  private readonly report: MachineReport;
  private readonly unsaved = new Map<string, AuditEntry>();

  constructor(origin: Origin, report: MachineReport) {
    this.origin = origin;
    this.report = report;
  }

  begin(what: WriteSummary, location: string): AuditEntry {
    const { withheld: _withheld, ...origin } = this.origin;
    const { runId: run, target } = this.report;
    const [operation = '', ...words] = what.split(' ');
    return this.keep(
      newAuditEntry({
        kind: 'write',
        operation,
        ...(words.length > 0 && { detail: this.screen(words.join(' ')) }),
        outcome: 'unknown',
        run,
        provider: target.provider,
        account: target.account,
        location,
        ...origin,
      }),
    );
  }

  succeeded(entry: AuditEntry): void {
    this.keep({ ...entry, outcome: 'succeeded', error: undefined, endedAt: Date.now() });
  }

  /** A request that is still open may yet take effect. */
  failed(entry: AuditEntry, cause: unknown, { isOpen }: { isOpen: boolean }): void {
    const isDefinite = cause instanceof DriverError || !isOpen;
    const error = { kind: kindOf(cause), message: this.screen(messageOf(cause)) };
    this.keep({ ...entry, outcome: isDefinite ? 'failed' : 'unknown', error, endedAt: Date.now() });
  }

  /** Has `commit` store what is new. If it fails, the ends of writes are kept for the next one. */
  async saveWith(commit: (writes: RecordWrite[]) => Promise<void>): Promise<void> {
    const entries = [...this.unsaved.values()];
    this.unsaved.clear();
    try {
      await commit(entries.flatMap(auditWrites));
    } catch (error) {
      // A write whose beginning could not be stored is not sent.
      for (const entry of entries) if (entry.endedAt !== undefined) this.keep(entry);
      throw error;
    }
  }

  private keep(entry: AuditEntry): AuditEntry {
    this.unsaved.set(entry.id, entry);
    return entry;
  }

  /** What a command has printed is left out, since nobody can tell what is secret in it. */
  private screen(text: string): string {
    const [own] = splitAtOutput(this.report.redact(text));
    return redact(own, this.origin.withheld ?? []).slice(0, LONGEST_MESSAGE);
  }
}

function kindOf(error: unknown): string {
  if (error instanceof StepFailure) return error.failure.kind;
  return error instanceof DriverError ? error.kind : 'interrupted';
}
