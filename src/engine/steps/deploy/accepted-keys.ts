/** The ledger names a minion's key before it is accepted, so that exactly that one is removed. */
import { DeployError } from '../../../ssh/error.ts';
import type { Job } from '../job.ts';
import { StepFailure } from '../../machine/stops.ts';
import type { MinionKey } from '../../../store/records/ledger.ts';
import type { KeyDesk } from './key-desk.ts';

export async function acceptMinionKey(job: Job, desk: KeyDesk, key: MinionKey): Promise<void> {
  await withdrawMinionKey(job, desk);
  job.custody.record.minionKey = key;
  await job.custody.save();
  const { pkiDir, id, publicKey } = key;
  await desk.ask(job.order.id, { action: 'accept', pkiDir, id, publicKey });
}

export async function withdrawMinionKey({ custody, order }: Job, desk: KeyDesk): Promise<void> {
  const { minionKey } = custody.record;
  if (!minionKey) return;
  const { pkiDir, id, publicKey } = minionKey;
  await desk.ask(order.id, { action: 'remove', pkiDir, id, publicKey });
  custody.record.minionKey = undefined;
}

/** For a machine that is gone. A twin that is spared keeps its key. */
export async function removeKeysOf(job: Job, desk: KeyDesk): Promise<void> {
  const { custody, order } = job;
  const { onlyAt, pkiDir } = order.destroy ?? {};
  try {
    if (!onlyAt || custody.record.minionKey?.machine === order.found?.id) {
      await withdrawMinionKey(job, desk);
    }
    if (pkiDir) await removeKeyById(job, desk, { pkiDir, id: order.target.name });
    await removeUnrecordedKey(job, desk);
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    const message = `It is gone, but its minion key is still accepted. ${error.message}`;
    throw new StepFailure({ kind: 'deploy', message });
  }
}

/** The new machine is worth having even if this fails. Its deploy then finds the key in its way. */
export async function removePredecessorKey(job: Job, desk: KeyDesk): Promise<void> {
  try {
    await withdrawMinionKey(job, desk);
    await removeUnrecordedKey(job, desk);
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    job.custody.report.warn(`The old machine's minion key is still accepted. ${error.message}`);
  }
}

async function removeUnrecordedKey(job: Job, desk: KeyDesk): Promise<void> {
  const { replacing } = job.custody.record;
  if (!replacing?.key) return;
  await removeKeyById(job, desk, replacing.key);
  replacing.key = undefined;
}

/** A machine that cloudctl did not create has no recorded key, and a successor may have its id. */
async function removeKeyById(
  { custody, order }: Job,
  desk: KeyDesk,
  { pkiDir, id }: Pick<MinionKey, 'pkiDir' | 'id'>,
) {
  const holder = await desk.holderOf(pkiDir, id);
  if (holder !== undefined && holder !== custody.key) return;
  await desk.ask(order.id, { action: 'remove', pkiDir, id });
}
