/** Tells how a map fares in the conditions of kstatus, which Flux and other tools read. */
import type { DeclaredPhase } from '../../app/reconcile/declared/types.ts';

export type Phase = DeclaredPhase | 'unserved';

export interface Condition {
  type: 'Ready' | 'Reconciling' | 'Stalled';
  status: 'True' | 'False';
  reason: string;
  message: string;
  observedGeneration: number;
  lastTransitionTime: string;
}

interface Meaning {
  reason: string;
  /** This condition is true, and the others are not. */
  holds?: Condition['type'];
  /** It stands in where the reconciler has nothing to say. */
  message: string;
  /** An event of this type tells that the phase has begun. */
  event?: 'Normal' | 'Warning';
}

export const MEANINGS: Record<Phase, Meaning> = {
  ready: {
    reason: 'Reconciled',
    holds: 'Ready',
    message: 'The machines are in place.',
    event: 'Normal',
  },
  progressing: {
    reason: 'Progressing',
    holds: 'Reconciling',
    message: 'The machines are being brought in line with the map.',
  },
  'awaiting-window': {
    reason: 'AwaitingWindow',
    holds: 'Reconciling',
    message: 'What takes machines down waits for the window to open.',
  },
  failing: {
    reason: 'Failing',
    holds: 'Reconciling',
    message: 'A repair has failed, and is tried again.',
    event: 'Warning',
  },
  invalid: {
    reason: 'InvalidSpec',
    holds: 'Stalled',
    message: 'The spec has errors, so nothing is done. status.diagnostics lists them.',
    event: 'Warning',
  },
  suspended: { reason: 'Suspended', message: 'Nothing is done while spec.suspend is true.' },
  paused: { reason: 'Paused', message: 'Nothing is done until "cloudctl reconcile resume".' },
  destroying: {
    reason: 'Destroying',
    holds: 'Reconciling',
    message: 'The machines are being destroyed.',
    event: 'Normal',
  },
  'destroy-blocked': {
    reason: 'DestroyBlocked',
    holds: 'Stalled',
    message: 'Only protected machines are left.',
    event: 'Warning',
  },
  destroyed: { reason: 'Destroyed', message: 'The machines are gone.', event: 'Normal' },
  unserved: {
    reason: 'NamespaceNotServed',
    holds: 'Stalled',
    message:
      'The main file of cloudctl no longer lists this namespace under "kubernetes", so the machines are let alone. With deletionPolicy Destroy, a deletion waits until it is listed again, or the finalizer is removed by hand.',
    event: 'Warning',
  },
};

/** A condition keeps its time while it keeps its status, so the same phase gives the same list. */
export function conditionsOf(
  { phase, message, generation }: { phase: Phase; message: string; generation: number },
  earlier: Condition[],
): Condition[] {
  const { reason, holds } = MEANINGS[phase];
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const types: Condition['type'][] = ['Ready', 'Reconciling'];
  if (holds === 'Stalled') types.push(holds);
  return types.map((type) => {
    const status = type === holds ? 'True' : 'False';
    const same = earlier.find((one) => one.type === type && one.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? now;
    return { type, status, reason, message, observedGeneration: generation, lastTransitionTime };
  });
}
