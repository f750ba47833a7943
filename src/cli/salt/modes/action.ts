import pLimit from 'p-limit';
import { groupBy } from '../../../base/collections.ts';
import { gathered, type Remark } from '../../../base/wording.ts';
import { DISCARD_ARGUMENT } from '../../../app/functions/stop.ts';
import type { CallOutcome } from '../../../app/functions/call.ts';
import { byProvider, destroyResult } from '../../../app/api/salt-results.ts';
import type { Act, ActOptions, DriverCall, Calls } from '../../service.ts';
import { describeError, EXIT, Exit } from '../../exit.ts';
import { catchInterrupt } from '../../interrupts.ts';
import type { Result } from '../../render/outputters/outputter.ts';
import { someNames } from '../../render/progress/wording.ts';
import { requestFieldsOf } from '../../request-flags.ts';
import { sayError, sayWarning } from '../../streams.ts';
import type { Invocation } from '../invocation.ts';
import { statusOf, tellOutcome } from '../output.ts';
import {
  actionPlanText,
  hookSection,
  stakesSection,
  stopLossSection,
} from '../../render/plan-text.ts';
import {
  findMapTargets,
  findTargets,
  KINDS_THAT_HALT,
  placesAmong,
  type ActionTarget,
  STATE_BEFORE,
  TAKING_DOWN,
} from '../targets.ts';
import { apply } from './run.ts';

const nameOf = ({ machine }: ActionTarget): string => machine.name;

export async function runAction(
  invocation: Invocation,
  words: string[],
  call: DriverCall,
  { mayBeAbsent = false } = {},
): Promise<number> {
  const { service, flags, output, assumeYes } = invocation;
  const scope =
    flags.map === undefined ? { withSkipped: true, addressesOf: words } : { names: words };
  const listings = await service.list({ ...flags, ...scope });
  const { chosen, absent, unknown, refused, problems } =
    flags.map === undefined
      ? findTargets(listings, words)
      : findMapTargets(listings, STATE_BEFORE.get(call.name));
  const calls = await service.calls();
  const invalid = await findInvalid(calls, chosen, call);
  const targets = chosen.filter(({ driver }) => !invalid.has(driver));

  for (const problem of problems) sayError(problem);
  for (const [word, reason] of refused) sayError(`${word}: ${reason}`);
  if (unknown.length > 0) sayError(`Not found, but may exist: ${someNames(unknown)}.`);
  // As with -d, a machine that is gone already is no failure to destroy.
  const isMissingBad = call.name !== 'destroy' && !mayBeAbsent;
  if (absent.length > 0 && !mayBeAbsent)
    (isMissingBad ? sayError : sayWarning)(`Not found: ${someNames(absent)}.`);

  const leftovers = leftoversOf(call, invalid, absent, [...absent, ...unknown, ...refused.keys()]);
  const fellShort =
    problems.size + refused.size + invalid.size > 0 || (isMissingBad && absent.length > 0);
  const leastStatus = fellShort ? EXIT.failed : EXIT.done;

  if (targets.length === 0) {
    await output.result(leftovers);
    return invalid.size > 0 ? EXIT.badInput : leastStatus;
  }
  if (call.name === 'destroy') {
    const names = targets.map(({ word }) => word);
    return Math.max(leastStatus, await destroyTargets(invocation, names, leftovers));
  }
  const options = { map: flags.map, mapId: flags.mapId, noHooks: flags.hooks === false };
  if (!assumeYes && !(await output.confirm(await questionFor(calls, call, targets, options)))) {
    await output.result({});
    return EXIT.done;
  }

  // Only a person who has read the question has agreed to the losses in it. -y has not.
  const isAgreed = !assumeYes && call.name === 'stop';
  const agreed = isAgreed ? { ...call, args: { [DISCARD_ARGUMENT]: 'true', ...call.args } } : call;
  const interrupt = catchInterrupt();
  const done = await calls.withAction(agreed, { ...options, interrupt }, (act) =>
    actOnAll(invocation, targets, act, { interrupt, action: call.name }),
  );
  const placeOf = placesAmong(targets);
  const namesakes = groupBy(targets, (one) => `${one.provider}/${nameOf(one)}`);
  const labelOf = (target: ActionTarget) => {
    const isUnique = namesakes.get(`${target.provider}/${nameOf(target)}`)?.length === 1;
    return isUnique ? nameOf(target) : `${nameOf(target)}@${placeOf(target)}`;
  };
  const remarks = done.flatMap(({ target, outcome }) =>
    outcome.warnings.map((warning): Remark => [labelOf(target), warning]),
  );
  for (const warning of gathered(remarks)) sayWarning(warning);
  const entries = done.map(({ target, outcome }) => {
    const name = labelOf(target);
    return { ...target, name, value: tellOutcome(name, { ...outcome, warnings: [] }) };
  });
  await output.result({ ...byProvider(entries), ...leftovers });
  if (interrupt.aborted) return EXIT.interrupted;
  return Math.max(leastStatus, statusOf(done.map(({ outcome }) => outcome)));
}

async function questionFor(
  calls: Calls,
  { name }: DriverCall,
  targets: ActionTarget[],
  options: ActOptions,
) {
  const drained = targets.filter(
    ({ machine }) => TAKING_DOWN.includes(name) && machine.state !== 'stopped',
  );
  const actions = drained.length > 0 ? await calls.hooksOf(drained, options) : [];
  const losses = name === 'stop' ? stopLossSection(targets.map(({ machine }) => machine)) : '';
  return actionPlanText(name, targets.map(nameOf)) + losses + hookSection({ actions });
}

/** Gives the targets of each driver that lacks the action. */
async function findInvalid(calls: Calls, chosen: ActionTarget[], call: DriverCall) {
  const invalid = new Map<string, ActionTarget[]>();
  for (const [driver, targets] of groupBy(chosen, (one) => one.driver)) {
    const reason = targets[0] && (await calls.checkAction(targets[0], call));
    if (reason === undefined) continue;
    sayError(reason);
    invalid.set(driver, targets);
  }
  return invalid;
}

function leftoversOf(
  call: DriverCall,
  invalid: Map<string, ActionTarget[]>,
  notFound: string[],
  passedOver: string[],
): Result {
  const byAction = [...invalid].map(([driver, all]) => [`${driver}.${call.name}`, all.map(nameOf)]);
  const notActioned = [...[...invalid.values()].flat().map(nameOf), ...passedOver];
  return {
    ...(invalid.size > 0 && { 'Invalid Actions': Object.fromEntries(byAction) }),
    ...(notActioned.length > 0 && { 'Not Actioned/Not Running': notActioned }),
    ...(notFound.length > 0 && { 'Not Found': notFound }),
  };
}

function destroyTargets(invocation: Invocation, names: string[], leftovers: Result) {
  const fields = requestFieldsOf(invocation.flags, names);
  return apply(
    invocation,
    { ...fields, action: 'destroy' },
    {
      planText(plan) {
        const destroys = plan.actions.filter(({ action }) => action === 'destroy');
        const destroyed = destroys.map(({ name }) => name);
        return actionPlanText('destroy', destroyed) + stakesSection(plan) + hookSection(plan);
      },
      result: (machines) => ({ ...destroyResult(machines), ...leftovers }),
    },
  );
}

async function actOnAll(
  { common, configuration }: Invocation,
  targets: ActionTarget[],
  act: Act,
  { interrupt, action }: { interrupt: AbortSignal; action: string },
) {
  let culprit: string | undefined;
  const halts = action === 'reboot';
  const limit = pLimit(common.parallel ? (configuration.main.poolSize ?? Infinity) : 1);
  const attempt = async (target: ActionTarget): Promise<CallOutcome> => {
    if (interrupt.aborted) return failed('The command was interrupted before its turn.');
    if (culprit) return failed(`It was left as it is, because ${culprit} has failed.`);
    try {
      const outcome = await act(target, target.machine);
      const kind = 'failure' in outcome ? outcome.failure.kind : undefined;
      if (halts && KINDS_THAT_HALT.some((one) => one === kind)) culprit ??= nameOf(target);
      return outcome;
    } catch (error) {
      // One machine's trouble must not lose the results of the others.
      if (error instanceof Exit) throw error;
      return failed(describeError(error));
    }
  };
  // The members of a cluster may pass their probes only together, so none waits for another's.
  const schedule = (target: ActionTarget) =>
    action === 'start' && target.machine.not_ready ? attempt(target) : limit(attempt, target);
  return Promise.all(targets.map(async (target) => ({ target, outcome: await schedule(target) })));
}

const failed = (message: string): CallOutcome => ({
  failure: { kind: 'invalid', message },
  warnings: [],
});
