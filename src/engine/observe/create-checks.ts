/** The checks that the actions of a create pass through, once plan/ has decided on them. */
import { endsInDeploy, type Wanted } from '../../plan/create.ts';
import { blockHeldBack } from '../../plan/gates.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import type { Action } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { checkBalancers } from './balancer-check.ts';
import { addImages } from './images.ts';
import { checkLogins } from './login-check.ts';
import type { MoveFinder } from './moves.ts';
import { checkNames } from './name-check.ts';
import type { CreateOptions } from './creations.ts';
import { checkAddressOwners } from './scope-check.ts';

/** What the checks of a create read. */
interface CheckContext {
  store: Store;
  clouds: Clouds;
  wanted: Wanted;
  knowledge: Knowledge;
  allowed: CreateOptions;
  moves: MoveFinder;
  budget: number;
}

/** A check may block an action, add findings to it, or turn it into a modification. */
type Check = (
  actions: Action[],
  context: CheckContext,
) => Promise<{ actions: Action[]; warnings: string[] }>;

/** The checks of a create, in order. Each gets the actions that the one before has left. */
const CREATE_CHECKS: Check[] = [
  // No other provider may have the name of a new machine.
  (actions, { clouds, knowledge }) => checkNames(clouds, actions, knowledge),

  // A scoped plan may name no stranger's address.
  async (actions, context) => ({
    actions: await checkAddressOwners(actions, context),
    warnings: [],
  }),

  // On request, the machines that exist are compared with the files, and may be updated or replaced.
  async (actions, context) =>
    inspects(context.allowed)
      ? (await import('./inspect.ts')).inspect(actions, context)
      : { actions, warnings: [] },

  // A machine must be able to join its load balancers.
  (actions, { clouds }) => checkBalancers(clouds, actions),

  // The machines that it requires must be in service, or be brought there by the run.
  async (actions) => ({ actions: blockHeldBack(actions), warnings: [] }),

  // Each deploy must have its script and keys, and a minion id that is free.
  async (actions, { store }) =>
    actions.some(endsInDeploy)
      ? (await import('./deploy-check.ts')).checkDeploys(store, actions)
      : { actions, warnings: [] },

  // The cloud may know that a new machine will refuse its deploy's login.
  async (actions, { clouds }) => ({ actions, warnings: await checkLogins(clouds, actions) }),

  // A plan that somebody reviews names its images.
  async (actions, { clouds, allowed }) => ({
    actions: allowed.isReviewed ? await addImages(actions, clouds) : actions,
    warnings: [],
  }),
];

/** Tells whether the options call for comparing the machines that exist with their files. */
export const inspects = ({ inspect, update, replace, prune, start }: CreateOptions): boolean =>
  Boolean(inspect || update || replace || prune || start);

export async function checkCreations(planned: Action[], context: CheckContext): ReturnType<Check> {
  let actions = planned;
  const warnings: string[] = [];
  for (const check of CREATE_CHECKS) {
    const checked = await check(actions, context);
    actions = checked.actions;
    warnings.push(...checked.warnings);
  }
  return { actions, warnings };
}
