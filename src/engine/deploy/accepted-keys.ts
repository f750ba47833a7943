/** The ledger names a minion's key before it is accepted, so that exactly that one is removed. */
import { DeployError } from '../../ssh/error.ts';
import type { MinionKey } from '../../store/records/ledger.ts';
import type { MachineOrder } from '../../store/records/runs.ts';
import { StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import type { KeyService } from './key-service.ts';

interface KeyContext {
  lock: MachineLock;
  order: MachineOrder;
}

export async function acceptMinionKey(
  context: KeyContext,
  keyService: KeyService,
  key: MinionKey,
): Promise<void> {
  await withdrawMinionKey(context, keyService);
  context.lock.record.minionKey = key;
  await context.lock.save();
  const { pkiDir, id, publicKey } = key;
  await keyService.ask(context.order.id, { action: 'accept', pkiDir, id, publicKey });
}

export async function withdrawMinionKey(
  { lock, order }: KeyContext,
  keyService: KeyService,
): Promise<void> {
  const { minionKey } = lock.record;
  if (!minionKey) return;
  const { pkiDir, id, publicKey } = minionKey;
  await keyService.ask(order.id, { action: 'remove', pkiDir, id, publicKey });
  lock.record.minionKey = undefined;
}

/** Removes the keys of a machine that is gone. A twin that is spared keeps its key. */
export async function removeKeysOf(context: KeyContext, keyService: KeyService): Promise<void> {
  const { lock, order } = context;
  const { onlyAt, pkiDir } = order.destroy ?? {};
  try {
    if (!onlyAt || lock.record.minionKey?.machine === order.found?.id) {
      await withdrawMinionKey(context, keyService);
    }
    if (pkiDir) await removeKeyById(context, keyService, { pkiDir, id: order.target.name });
    await removeUnrecordedKey(context, keyService);
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    const message = `It is gone, but its minion key is still accepted. ${error.message}`;
    throw new StepFailure({ kind: 'deploy', message });
  }
}

/** The new machine is worth having even if this fails. Its deploy then finds the key in its way. */
export async function removePredecessorKey(
  context: KeyContext,
  keyService: KeyService,
): Promise<void> {
  try {
    await withdrawMinionKey(context, keyService);
    await removeUnrecordedKey(context, keyService);
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    context.lock.report.warn(`The old machine's minion key is still accepted. ${error.message}`);
  }
}

async function removeUnrecordedKey(context: KeyContext, keyService: KeyService): Promise<void> {
  const { replacing } = context.lock.record;
  if (!replacing?.key) return;
  await removeKeyById(context, keyService, replacing.key);
  replacing.key = undefined;
}

/** A machine that cloudctl did not create has no recorded key, and a successor may have its id. */
async function removeKeyById(
  { lock, order }: KeyContext,
  keyService: KeyService,
  { pkiDir, id }: Pick<MinionKey, 'pkiDir' | 'id'>,
) {
  const holder = await keyService.holderOf(pkiDir, id);
  if (holder !== undefined && holder !== lock.key) return;
  await keyService.ask(order.id, { action: 'remove', pkiDir, id });
}
