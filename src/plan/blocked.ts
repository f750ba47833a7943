import type { DestroyOptions, MachineSpec } from '../config/model/spec.ts';
import type { Action, Failure } from './plan.ts';

type BlockedAction = Extract<Action, { kind: 'blocked' }>;

/** A `spec` says that the machine was wanted, and `options` that it was to be destroyed. */
type BlockedSubject = Pick<BlockedAction, 'target' | 'onlyAt' | 'drift' | 'isMistaken'> &
  ({ spec: MachineSpec } | { options: DestroyOptions });

const OUTSIDE = 'outside the scope';

/** A scoped caller is told only this of a stranger's name. */
export const NAME_TAKEN: Failure = {
  kind: 'conflict',
  message: `The name is held by something ${OUTSIDE}, which was left alone. Choose another, or ask an operator to hand it over.`,
};

export const addressTaken = (word: string): Failure => ({
  kind: 'conflict',
  message: `The address ${word} is ${OUTSIDE}. Name another, or a new one.`,
});

/** Tells whether the action asked for a stranger's name or address. */
export const isRefusedByScope = (action: Action): action is BlockedAction =>
  action.kind === 'blocked' && action.failure.message.includes(OUTSIDE);

/** Makes the action of a machine that the run leaves alone and reports as failed. */
export function blocked(subject: BlockedSubject, failure: Failure): BlockedAction {
  const goal = 'spec' in subject ? 'create' : 'destroy';
  const mistake = failure === NAME_TAKEN && { isMistaken: true };
  return { ...subject, ...mistake, kind: 'blocked', goal, failure, reason: failure.message };
}
