import type { RunMachine } from '../../client/types.ts';
import { path, type RunSummaryJson } from '../api.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import { Heading } from './heading.tsx';
import { MachineSteps } from './details.tsx';

interface ActionViewProps {
  run: RunSummaryJson;
  machine: RunMachine;
  error: Error | undefined;
}

/** A start, stop, reboot or function has one subject, and can be neither cancelled nor retried. */
export function ActionView({ run, machine, error }: ActionViewProps) {
  return (
    <div class="page">
      <section class="list">
        <Heading run={run}>
          {run.action !== 'call' && (
            <a class="push" href={path`#/fleet?open=${machine.name}`}>
              See the machine
            </a>
          )}
        </Heading>
        <ReadFailure error={error} />
        <MachineSteps run={run.id} machine={machine} />
      </section>
    </div>
  );
}
