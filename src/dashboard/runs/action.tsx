import type { RunMachine } from '../../client/types.ts';
import { path, type RunSummaryJson } from '../api.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import { Heading } from './heading.tsx';
import { MachineSteps } from './details.tsx';

interface ActionViewProps {
  run: RunSummaryJson;
  /** A pause or resume of a map has none. */
  machine: RunMachine | undefined;
  error: Error | undefined;
}

/** An action, a function, a pause or a resume has one subject, and can be neither cancelled nor retried. */
export function ActionView({ run, machine, error }: ActionViewProps) {
  return (
    <div class="page">
      <section class="list">
        <Heading run={run}>
          {machine && run.action !== 'call' && (
            <a class="push" href={path`#/fleet?open=${machine.name}`}>
              See the machine
            </a>
          )}
        </Heading>
        <ReadFailure error={error} />
        {machine && <MachineSteps run={run.id} machine={machine} />}
      </section>
    </div>
  );
}
