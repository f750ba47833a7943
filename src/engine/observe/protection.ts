import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { blocked } from '../../plan/blocked.ts';
import type { Action, Plan } from '../../plan/plan.ts';
import type { Clouds } from '../cloud/clouds.ts';

/**
 * Blocks each destroy that the cloud is sure to refuse, so that a review promises none. It can cost
 * a call for each machine, and the step checks again, so a plan that nobody reads goes without.
 */
export async function blockProtected(plan: Plan, clouds: Clouds): Promise<Plan> {
  async function check(action: Action): Promise<Action> {
    if (action.kind !== 'destroy' || !action.found) return action;
    const { target, onlyAt, options, found } = action;
    try {
      await (await clouds.driverFor(target)).checkDestroy?.(found);
      return action;
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      const { kind, message } = error;
      if (!isFailure(error, 'invalid', 'denied')) return action;
      return { ...blocked({ target, onlyAt, options }, { kind, message }), refused: action };
    }
  }
  return { ...plan, actions: await Promise.all(plan.actions.map(check)) };
}
