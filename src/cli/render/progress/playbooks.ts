/** A run's playbooks, as text. */
import { countHosts, isTroubled } from '../../../ansible/playbooks/results.ts';
import { groupBy } from '../../../base/collections.ts';
import { logNameOf } from '../../../store/records/playbooks.ts';
import type { HostResult, PlaybookRun, Run } from '../../../store/records/run-state.ts';
import { clip, formatDuration } from '../text.ts';
import { someNames } from './wording.ts';

const LONGEST_TASK = 200;

/** Such as "Playbook site: succeeded in 12s (2 changed, 1 ok)". */
export function playbookLine(playbook: PlaybookRun): string {
  const { name, status, activity, startedAt, endedAt, hosts } = playbook;
  if (endedAt === undefined) return `Playbook ${name}: ${clip(activity ?? status, LONGEST_TASK)}`;
  const time = startedAt === undefined ? '' : ` in ${formatDuration(endedAt - startedAt)}`;
  const counts = Object.entries(countHosts(hosts)).map(([word, count]) => `${count} ${word}`);
  return `Playbook ${name}: ${status}${time}${counts.length > 0 ? ` (${counts.join(', ')})` : ''}`;
}

export function playbookWarnings({ playbooks }: Run): string[] {
  return playbooks
    .filter(({ status }) => status === 'skipped')
    .map(({ name, error }) => `The playbook "${name}" was skipped. ${error}`);
}

/** A thousand hosts with one problem get one line. */
export function playbookErrors({ id, playbooks }: Run): string[] {
  return playbooks
    .filter(({ status }) => status === 'failed')
    .flatMap(({ name, error, hosts, startedAt }) => {
      const troubles = [...groupBy(hosts.filter(isTroubled), outcomeOf)].map(
        ([outcome, group]) => `${someNames(group.map((host) => host.name))}: ${outcome}`,
      );
      const log = `\nFor Ansible's output: cloudctl logs ${logNameOf(name)} --run ${id}`;
      return [...troubles, `The playbook "${name}" failed. ${error}${startedAt ? log : ''}`];
    });
}

export function playbookStory(playbook: PlaybookRun): string[] {
  const details = [
    ...playbook.hosts.map((host) => `${host.name}: ${outcomeOf(host)}`),
    ...(playbook.error === undefined ? [] : [clip(playbook.error, Infinity)]),
  ];
  return [playbookLine(playbook), ...details.map((line) => `  ${line}`)];
}

/** A host's message is its own, and is kept from steering the terminal. */
function outcomeOf({ status, task, error }: HostResult): string {
  const place = task === undefined ? '' : ` at "${task}"`;
  return clip(error === undefined ? status : `${status}${place}: ${error}`, Infinity);
}
