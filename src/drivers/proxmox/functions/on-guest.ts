import { DriverError } from '../../contract/errors.ts';
import type { ActionContext } from '../../contract/functions.ts';
import type { ProxmoxDriver } from '../driver.ts';
import type { GuestWriter } from '../guest-writer.ts';

/** Repeats `work` until its outcome is known. It resolves to false if the guest is gone. */
export function onGuest(
  context: ActionContext<ProxmoxDriver>,
  work: (handle: GuestWriter) => Promise<boolean>,
): Promise<void> {
  const { driver, machine } = context;
  return context.write((attempt) =>
    driver.change(machine, attempt, 'change', async (handle) => {
      if (handle && (await work(handle))) return;
      throw new DriverError('not-found', `No guest is named ${machine.name} any more.`);
    }),
  );
}
