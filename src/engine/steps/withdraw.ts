import { checkCredential, type StepContext } from './context.ts';
import { hasTakenEffect } from '../machine/settle.ts';
import { whyUnwanted } from './wanted.ts';

/**
 * A step resends the request that a dead process has left open, which may never have reached the
 * cloud. If that is a stop or a delete which this run may not begin, it is waited out instead, and
 * closed. Only a delete that took effect stays open, for the step to report.
 */
export async function withdrawUnwanted(context: StepContext): Promise<void> {
  const { lock, order } = context;
  const { record, report } = lock;
  const { restart } = record;
  const removal = record.intent?.purpose === 'remove' ? record.intent : undefined;
  if (!(removal || restart?.intent) || !(await whyUnwanted(context))) return;
  checkCredential(context);

  if (restart?.intent) {
    await hasTakenEffect(lock, restart.intent);
    restart.intent = undefined;
  }
  const chosen = order.destroy?.onlyAt ? order.found?.id : undefined;
  if (!removal || (await hasTakenEffect(lock, removal, chosen))) return;
  record.intent = undefined;
  // What was to be released with the machine stays with it.
  record.leftovers = record.leftovers.filter(({ madeBy }) => madeBy);
  report.note('An earlier request to remove it took no effect, and was not sent again.');
}
