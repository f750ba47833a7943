import { coversMap, type Scope } from '../../base/scope.ts';
import type { Backend } from '../../store/backend.ts';
import { outputAfter } from '../../engine/index.ts';
import { actionLogs } from '../../store/records/lifecycles.ts';
import { listRuns, historyOf } from './history.ts';
import { loadPlaybooks, logNameOf } from '../../store/records/playbooks.ts';
import { hasEnded } from '../../store/records/run-state.ts';
import { outputOf } from '../../store/records/runs.ts';

/**
 * A page is part of what the deploy and the hooks of a machine printed, or a playbook. These
 * fields are public.
 */
export interface LogPage {
  run: string;
  text: string;
  /** The next read starts at this position, which follows `text`. */
  next: number;
  /** Nothing more will be added. */
  finished: boolean;
}

export interface LogQuery {
  /** The default is the newest run or action that has output of the machine, or may yet. */
  run?: string;
  from?: number;
}

/** Resolves to undefined if no kept run has any output of the machine or is still to deal with it. */
export async function readLog(
  backend: Backend,
  name: string,
  { run: wanted, from = 0 }: LogQuery,
  scope?: Scope,
): Promise<LogPage | undefined> {
  // The sources are read first: one that has finished has written all its output.
  const sourcesOf = name.startsWith(logNameOf('')) ? playbookSources : machineSources;
  for (const { run, key, finished } of await sourcesOf(backend, name, scope)) {
    if (wanted !== undefined && run !== wanted) continue;
    const output = await outputOf(run).get(backend.store, key);
    if (!output && finished && wanted === undefined) continue;
    const text = output ? outputAfter(output, from) : '';
    return { run, text, next: output?.end ?? 0, finished };
  }
  return undefined;
}

/** One run keeps output of that name here. Sources are listed newest first. */
interface Source {
  run: string;
  key: string;
  finished: boolean;
}

async function machineSources(backend: Backend, name: string, scope?: Scope): Promise<Source[]> {
  const sources = (await historyOf(backend, name, scope)).map(({ run, machine }) => ({
    run: run.id,
    key: machine.id,
    finished: hasEnded(machine) || run.abandoned,
  }));
  const action = await actionLogs.get(backend.store, name);
  if (action && coversMap(scope, action.mapId)) {
    const [isGoingOn] = await backend.leases.held([action.lease]);
    sources.push({ run: action.run, key: name, finished: !isGoingOn });
  }
  // Ids sort by age.
  return sources.reverse().sort((a, b) => b.run.localeCompare(a.run, 'en'));
}

async function playbookSources(backend: Backend, key: string, scope?: Scope): Promise<Source[]> {
  const sources = (await listRuns(backend, scope)).map(async (run) =>
    (await loadPlaybooks(backend.store, run))
      .filter(({ name }) => logNameOf(name) === key)
      .map(({ endedAt }) => ({
        run: run.id,
        key,
        finished: endedAt !== undefined || run.abandoned,
      })),
  );
  return (await Promise.all(sources)).flat();
}
