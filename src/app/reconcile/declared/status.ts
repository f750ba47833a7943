/** Turns the result of a pass into the status of a declared map. No I/O. */
import { hasErrors, type Diagnostic } from '../../../base/diagnostic.ts';
import { someOf } from '../../../base/wording.ts';
import type { Configuration } from '../../../config/configuration.ts';
import { redact } from '../../../events/serializer.ts';
import { awaitsDeploy } from '../../../plan/create.ts';
import { whyForeign } from '../../../plan/drift.ts';
import { machineKey, type Action } from '../../../plan/plan.ts';
import { troubleOf } from '../back-off.ts';
import { isNotReady } from '../health.ts';
import type { PassResult, Progress } from '../kept.ts';
import { isUnderWay, type MapRecord } from '../records.ts';
import { describeSpared, isProtected } from '../teardown.ts';
import { foundBy } from '../triage.ts';
import { runsUnderWay } from '../wanted.ts';
import type { Declaration, DeclaredStatus, MachineStatus } from './types.ts';

type Verdict = Pick<DeclaredStatus, 'phase' | 'message'>;
type Hide = (text: string | undefined) => string | undefined;

/** `known` are the machines as an earlier pass saw them. */
export function statusAfter(
  progress: Progress,
  { name, uid, generation, isTornDown }: Declaration,
  configuration: Configuration,
  known: MachineStatus[] | undefined,
): DeclaredStatus {
  const { record } = progress;
  const base = { uid, generation, lastRun: record.lastRun, diagnostics: [], machines: known };
  if (!('selection' in progress)) {
    const resumption = `"cloudctl reconcile resume ${name}" ends the pause.`;
    const phase = progress.outcome;
    return { ...base, phase, message: phase === 'paused' ? resumption : undefined };
  }

  const secrets = configuration.listSecrets();
  const hide: Hide = (text) => text && redact(text, secrets);
  const seen = progress.plan?.actions.map((action) => statusOfMachine(action, record, hide));
  const { phase, message } = isTornDown ? judgeTeardown(progress) : judge(progress, seen);
  const diagnostics = (isTornDown ? [] : diagnosticsOf(progress)).map((one) => ({
    ...one,
    detail: redact(one.detail, secrets),
  }));
  return { ...base, phase, message: hide(message), diagnostics, machines: seen ?? known };
}

function diagnosticsOf({ selection, plan }: PassResult): Diagnostic[] {
  const detail = plan && describeSpared(plan);
  if (!detail) return selection.diagnostics;
  return [...selection.diagnostics, { severity: 'warning', summary: 'Machines spared', detail }];
}

function judge({ outcome, record, selection }: PassResult, machines?: MachineStatus[]): Verdict {
  if (hasErrors(selection.diagnostics)) return { phase: 'invalid', message: record.error };
  // The error that a skipped pass leaves in the record may be of an earlier generation.
  if (outcome === 'skipped') return { phase: 'progressing' };
  const { error } = troubleOf(record);
  if (error !== undefined || !machines) return { phase: 'failing', message: error };

  const unready = machines.filter(({ isReady }) => !isReady);
  const names = someOf(unready.map(({ name }) => name));
  const waiting = unready.length > 0 ? `Not ready yet: ${names}.` : undefined;
  if (runsUnderWay(record.repairs).length > 0) return { phase: 'progressing', message: waiting };
  if (record.awaitingWindow.length > 0) {
    const message = `Waiting for the window: ${someOf(record.awaitingWindow)}.`;
    return { phase: 'awaiting-window', message };
  }
  const failed = unready.find(({ failure }) => failure !== undefined);
  if (failed) return { phase: 'failing', message: `${failed.name}: ${failed.failure}` };
  if (record.isWaiting || unready.length > 0) return { phase: 'progressing', message: waiting };
  return { phase: 'ready' };
}

function judgeTeardown({ record, plan }: PassResult): Verdict {
  const { error: message } = troubleOf(record);
  if (!plan || plan.hasGaps) return { phase: 'destroying', message };
  if (!record.isWaiting) return { phase: 'destroyed', message: describeSpared(plan) };
  const isBlocked = plan.actions.length > 0 && plan.actions.every(isProtected);
  return { phase: isBlocked ? 'destroy-blocked' : 'destroying', message };
}

function statusOfMachine(action: Action, record: MapRecord, hide: Hide): MachineStatus {
  const key = machineKey(action.target);
  const found = foundBy(action.kind === 'blocked' && action.refused ? action.refused : action);
  const failure = whyFailing(action, record);
  return {
    name: action.target.name,
    state: found?.state ?? (action.kind === 'blocked' ? 'unknown' : 'missing'),
    isReady: failure === undefined && serves(action, record),
    isDrifted: key in record.drift,
    publicIps: found?.publicIps ?? [],
    privateIps: found?.privateIps ?? [],
    failure: hide(failure),
  };
}

function serves(action: Action, { health, repairs }: MapRecord): boolean {
  if (action.kind !== 'keep' && action.kind !== 'update' && action.kind !== 'replace') return false;
  const { found, spec, target } = action;
  const key = machineKey(target);
  const isUp = found.state === 'running' && !found.changing && !found.notReady;
  return (
    isUp && !awaitsDeploy(found, spec) && !isNotReady(health[key]) && !isUnderWay(repairs[key])
  );
}

function whyFailing(action: Action, { repairs, health, stopped }: MapRecord): string | undefined {
  if (action.kind === 'blocked') return action.failure.message;
  const key = machineKey(action.target);
  const repair = repairs[key];
  if (repair?.isNeeded && repair.error !== undefined) return repair.error;
  if (stopped.includes(action.target.name) && action.kind !== 'destroy')
    return 'It was stopped through cloudctl, and is left alone until it is started.';
  if (action.kind !== 'keep') return health[key]?.answer;

  const { found, spec } = action;
  const foreign = whyForeign(found, spec);
  if (foreign) return `It is left alone: ${foreign}.`;
  if (found.state === 'stopped' && !found.changing)
    return 'It is stopped, and a pass starts only a machine that was preempted.';
  return health[key]?.answer;
}
