/** The last question before a plan runs names every machine under what will happen to it. */
import type { PlanAction, PlanJson } from '../api.ts';
import { Confirm } from '../ui/confirm.tsx';
import { count } from '../ui/format.ts';
import { Notice } from '../ui/notices.tsx';
import { StakesList } from './stakes.tsx';

/** The gravest comes first. */
const FATES = {
  destroyed: 'Destroyed for good',
  replaced: 'Destroyed, then built anew',
  forgotten: 'Torn down and forgotten, but not deleted',
  cleared: 'Gone already, and what it has left is deleted',
  restarted: 'Stopped, changed and started',
  changedStopped: 'Changed while it is stopped',
  changed: 'Changed in place',
  created: 'Created',
  finished: 'Brought into service',
  started: 'Started',
  adopted: 'Adopted',
};
type Fate = keyof typeof FATES;

const isMachine = ({ kind }: { kind: string }) => kind === 'machine';

/** A machine that the run leaves alone has no fate. */
function fateOf({ action, state, drift, loses, keeps }: PlanAction): Fate | undefined {
  switch (action) {
    case 'destroy':
      if (keeps.some(isMachine)) return 'forgotten';
      return loses.some(isMachine) ? 'destroyed' : 'cleared';
    case 'update':
      if (state === 'stopped') return 'changedStopped';
      return drift.some(({ remedy }) => remedy === 'restart') ? 'restarted' : 'changed';
    case 'create':
      return state === null ? 'created' : 'finished';
    case 'replace':
      return 'replaced';
    case 'start':
      return 'started';
    case 'adopt':
      return 'adopted';
    default:
      return undefined;
  }
}

const namesWith = ({ actions }: PlanJson, ...fates: Fate[]): string[] =>
  actions.flatMap((one) => (fates.some((fate) => fate === fateOf(one)) ? one.name : []));

export const destroyedBy = (plan: PlanJson) =>
  namesWith(plan, 'destroyed', 'replaced', 'forgotten');

export const needsQuestion = (plan: PlanJson): boolean =>
  plan.actions.some(({ action, loses }) => action === 'destroy' || loses.length > 0) ||
  namesWith(plan, 'replaced', 'restarted').length > 0;

interface QuestionProps {
  plan: PlanJson;
  onConfirm: () => void;
  onClose: () => void;
}

export function PlanQuestion({ plan, ...answers }: QuestionProps) {
  const groups = Object.entries(FATES)
    .map(([fate, words]) => ({ words, names: namesWith(plan, fate as Fate) }))
    .filter(({ names }) => names.length > 0);
  const blocked = plan.actions.filter(({ action }) => action === 'blocked');
  const staked = plan.actions.filter((one) => one.loses.length > 0 || fateOf(one) === 'restarted');
  return (
    <Confirm {...headingOf(plan)} {...answers}>
      <ul class="fates" aria-label="What becomes of each machine" tabIndex={0}>
        {groups.map(({ words, names }) => (
          <li key={words}>
            {words}: <b>{names.join(', ')}</b>
          </li>
        ))}
        {blocked.map(({ name, error }, index) => (
          <li key={index}>
            Left as it is: <b>{name}</b>. <span class="muted">{error?.message}</span>
          </li>
        ))}
      </ul>
      <StakesList of={staked} />
      <div class="remarks">
        {plan.warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
      </div>
    </Confirm>
  );
}

function headingOf(plan: PlanJson) {
  const lost = destroyedBy(plan).length;
  if (lost > 0) {
    const verb = plan.action === 'destroy' ? 'Destroy' : 'Destroy and run';
    return { title: `Destroy ${count(lost, 'machine')}?`, verb, phrase: `destroy ${lost}` };
  }
  const restarted = namesWith(plan, 'restarted').length;
  if (restarted === 0) return { title: 'Give these up?', verb: 'Give up and run' };
  return { title: `Restart ${count(restarted, 'machine')}?`, verb: 'Restart and run' };
}
