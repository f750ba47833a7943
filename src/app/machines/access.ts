/** Lets a person look into one machine: over SSH, or at its serial console. */
import { RefusedError } from '../../base/refused.ts';
import { printable } from '../../base/printable.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { accessOf, visit, type LoginSource } from '../../engine/index.ts';
import type { Backend } from '../../store/backend.ts';
import { redactorForReads } from './redactor.ts';
import type { LocatedMachine } from './locate.ts';

export type { LoginSource };

type Subject = Pick<LocatedMachine, 'clouds' | 'provider' | 'machine'>;

const targetOf = ({ provider, machine }: Subject) => ({
  ...accessOf(provider),
  name: machine.name,
});

/** The connection needs neither the store nor the cloud any more. The caller closes it. */
export function logInTo(backend: Backend, subject: Subject, source: LoginSource) {
  const { clouds, machine } = subject;
  return visit(backend, clouds, { target: targetOf(subject), machine }, source);
}

/** The machine writes its console, so the text is made safe to print, and the files' secrets are hidden. */
export async function readConsole(subject: Subject): Promise<string> {
  const { clouds, provider, machine } = subject;
  const redactor = redactorForReads(clouds);
  try {
    const driver = await clouds.driverFor(targetOf(subject));
    if (driver.consoleOf) return redactor.data(printable(await driver.consoleOf(machine)));
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const reason = `The console of ${machine.name} cannot be read. ${error.message}`;
    throw new RefusedError(error.kind === 'conflict' ? 'state' : 'cloud', redactor.message(reason));
  }
  throw new RefusedError(
    'request',
    `${machine.name} has no console to read: the driver ${provider.driver} offers none. "cloudctl logs" prints the output of a deploy.`,
  );
}
