/** Carries out one function or action of a driver under a lock, records it, and words its outcome. */
import { RefusedError } from '../../base/refused.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import {
  ArgumentError,
  type Callable,
  type FunctionContext,
} from '../../drivers/contract/functions.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';
import { MachineLock, MachineReport, Redactor, type Clouds } from '../../engine/index.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { newRunId, untouched } from '../../store/records/runs.ts';
import { recordAction, type ActionRequest } from '../audit/actions.ts';
import { describeCall } from '../audit/calls.ts';
import { failureOf, giveUpAfterTimeout, type CallOptions } from '../machines/power.ts';
import { contextFor } from './context.ts';
import { redactorForReads } from '../machines/redactor.ts';

/** `result` is what salt-cloud puts under the driver's name, or for an action the machine's. */
export type CallOutcome = { warnings: string[] } & ({ result: unknown } | { failure: Failure });

export function asRefusal(name: string, error: unknown): unknown {
  if (!(error instanceof ArgumentError)) return error;
  return new RefusedError('request', `${name}: ${error.message}`);
}

export async function outcomeOf(
  work: (warn: (text: string) => void) => Promise<unknown>,
  interrupt?: AbortSignal,
): Promise<CallOutcome> {
  const warnings: string[] = [];
  try {
    return { result: await work((text) => warnings.push(text)), warnings };
  } catch (error) {
    if (error instanceof RefusedError) throw error;
    return { failure: failureOf(error, interrupt), warnings };
  }
}

interface Call extends CallOptions {
  name: string;
  given: CallArguments;
  own: Pick<Callable<never>, 'parameters' | 'readsOnly' | 'givesSecret'>;
  target: Target;
  /** A function has no machine. */
  machine?: Machine;
}

type Work = (context: FunctionContext, lock: MachineLock) => Promise<unknown>;

/** The events of one call share a `run`, under which it is recorded unless it only reads. */
export function carryOutCall(backend: Backend, clouds: Clouds, call: Call, work: Work) {
  const { configuration } = clouds;
  const { name, given, own, target, machine, requestedBy: caller } = call;
  const { subject, ...named } = describeCall(name, own, given, new Redactor(configuration));
  const origin = { caller, machine: machine?.name, mapId: machine?.mapId, ...named };
  const report = new MachineReport(newRunId(), { target }, untouched(), configuration);
  const recorded = { kind: 'call', subject, profile: machine?.profile, origin, report } as const;
  const run = () => underLock(backend, clouds, { ...call, ...recorded }, work);
  return own.readsOnly ? run() : recordAction(backend, configuration, recorded, run);
}

async function underLock(
  backend: Backend,
  clouds: Clouds,
  { name, given, own, target, signal, subject, origin, report }: Call & ActionRequest,
  work: Work,
): Promise<CallOutcome> {
  const { timeouts } = clouds;
  const whileWaiting = giveUpAfterTimeout(timeouts, 'A run is still working on it.');
  const left: string[] = [];

  const outcome = await outcomeOf(async () => {
    const driver = await clouds.driverFor(target);
    return MachineLock.hold({ backend, driver, timeouts, report, origin, whileWaiting }, (lock) =>
      // A failure may have closed an intent, which has to be stored too.
      work(contextFor(lock, { given, subject }, left), lock).finally(() => lock.save()),
    );
  }, signal).catch((error: unknown) => {
    throw asRefusal(name, error);
  });

  const { warnings } = report.progress;
  const redactor = own.readsOnly ? redactorForReads(clouds) : new Redactor(clouds.configuration);
  if ('result' in outcome) {
    return { result: own.givesSecret ? outcome.result : redactor.data(outcome.result), warnings };
  }
  const message = redactor.message([outcome.failure.message, ...left].join(' '));
  return { failure: { ...outcome.failure, message }, warnings };
}
