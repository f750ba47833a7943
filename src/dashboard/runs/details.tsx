import type { RunMachine, RunPlaybook } from '../../client/types.ts';
import { clock, count, duration } from '../ui/format.ts';
import { Fault, Notice } from '../ui/notices.tsx';
import { Facts } from '../ui/panel.tsx';
import { Status } from '../ui/status.tsx';
import { hasEnded } from './live-run.ts';
import { Output } from './output.tsx';
import { outcomeOf } from './words.tsx';

const MOST_HOSTS = 200;

interface MachineStepsProps {
  run: string;
  machine: RunMachine;
  batch?: number;
}

export function MachineSteps({ run, machine, batch }: MachineStepsProps) {
  const { name, error, warnings, log, source } = machine;
  return (
    <>
      {error && <Fault message={error.message} />}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Facts
        of={{
          Status: <Status value={outcomeOf(machine)} />,
          Cause: error?.kind,
          Now: machine.activity,
          Took: duration(machine.started_at, machine.finished_at),
          Batch: batch,
          Ready: machine.ready_at && clock(machine.ready_at),
          Changed: machine.changes.join(', '),
          'Old machine': machine.replaced && 'replaced',
          Provider: machine.provider,
          Profile: machine.profile,
          Location: machine.location,
          Addresses: [...machine.public_ips, ...machine.private_ips].join('\n'),
          'Unused addresses': machine.unused_addresses.join('\n'),
          Source: source && `${source.file}:${source.line}`,
        }}
      />
      {log.length > 0 && <h3>Steps</h3>}
      <ol class="steps">
        {log.map(({ time, message, error_kind }, index) => (
          <li key={index}>
            <time class="muted">{time && clock(time)}</time>
            <span class={error_kind ? 'fault' : undefined}>{message}</span>
          </li>
        ))}
      </ol>
      {machine.action === 'create' && (
        <>
          <h3>Deploy output</h3>
          <Output run={run} name={name} isOver={hasEnded(machine)} />
        </>
      )}
    </>
  );
}

export function PlaybookResults({ run, playbook }: { run: string; playbook: RunPlaybook }) {
  const { name, error } = playbook;
  const troubleFirst = Object.entries(playbook.hosts).sort(
    ([, a], [, b]) => Number(b.error !== null) - Number(a.error !== null),
  );
  return (
    <>
      {error && <Fault message={error} />}
      <Facts
        of={{
          Status: <Status value={playbook.status} />,
          Now: playbook.activity,
          Took: duration(playbook.started_at, playbook.finished_at),
        }}
      />
      <ol class="steps">
        {troubleFirst.slice(0, MOST_HOSTS).map(([host, result]) => (
          <li key={host}>
            <span>{host}</span>
            <span>
              <Status value={result.status} />
              {result.error && (
                <p>
                  {result.task && <b>{result.task}:</b>} {result.error}
                </p>
              )}
            </span>
          </li>
        ))}
      </ol>
      {troubleFirst.length > MOST_HOSTS && (
        <p class="muted">And {count(troubleFirst.length - MOST_HOSTS, 'more host')}.</p>
      )}
      <h3>Output</h3>
      <Output run={run} name={`playbook:${name}`} isOver={playbook.finished_at !== null} />
    </>
  );
}
