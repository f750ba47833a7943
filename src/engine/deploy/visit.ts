/** Logs a person in to a machine, as its deploy logged in. */
import { RefusedError } from '../../base/refused.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { redact } from '../../events/serializer.ts';
import type { Target } from '../../plan/plan.ts';
import { connect, routeTo, type SshConnection } from '../../ssh/connect.ts';
import { DeployError } from '../../ssh/error.ts';
import type { Backend } from '../../store/backend.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { findLogin, type LoginSource } from './logins.ts';
import { consoleAdvice, loginTo, pinWithoutLock } from './reach.ts';

/** A person would rather hear at once that the machine is still booting. */
const ONE_TRY = { connectTimeout: 0, loginTries: 1 };

/** Rejects with a RefusedError if there is no login. The caller closes the connection. */
export async function visit(
  backend: Backend,
  clouds: Clouds,
  subject: { target: Target; machine: Machine },
  source: LoginSource,
): Promise<SshConnection> {
  const { store } = backend;
  const { target, machine } = subject;
  const { name, state } = machine;
  if (clouds.isEmulated) {
    const reason = `This is an emulation, so ${name} has no SSH. Nothing was connected to.`;
    throw new RefusedError('state', reason);
  }
  if (state === 'stopped' || state === 'suspended') {
    throw new RefusedError('state', `${name} is ${state}. Start it with "cloudctl -a start".`);
  }

  const { deployment, secrets } = await findLogin(store, clouds, subject, source);
  const settings = { ...deployment, ...ONE_TRY };
  const driver = await clouds.driverFor(target);
  const pinned = await pinWithoutLock(backend, subject, async () => {
    throw new DeployError(
      `A run is working on ${name}, and has pinned no host key yet. Try again.`,
    );
  });
  try {
    const login = await loginTo({ store, driver, machine, settings, pinned });
    return await connect(await routeTo(login), ONE_TRY);
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    const hidden = secrets.map(({ value }) => value);
    const reason = redact(error.message, hidden) + consoleAdvice(error, driver, machine);
    throw new RefusedError('cloud', reason);
  }
}
