/** How a machine's own work changes when it gives an address to another machine, or takes one. */
import { lookup } from 'node:dns/promises';
import { familyOf } from '../../base/ips.ts';
import { Backoff } from '../../base/time.ts';
import type { DeploySettings } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Attachment } from '../../drivers/contract/addressing.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { describeResource, findAddress } from '../../drivers/kit/addresses.ts';
import { nameIn } from '../../plan/moves.ts';
import type { LifecycleSubject } from '../lifecycle/subject.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import { askRelease, asLeftover } from '../machine/leftovers.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findResource, readAgain } from '../machine/settle.ts';
import { obtainAddresses } from './addresses.ts';
import { checkStillWanted, type SpecContext, type StepContext } from './context.ts';
import { hasVacated, outcomeOf, partnerOf } from './partners.ts';

/** An address may go on naming its last user for this long. */
export const STALE_GIVER_BACKOFF = { firstMs: 250, longestMs: 2000, limitMs: 10_000 };

/** Fails the machine if another has not done the part that this one awaits. */
export async function checkPartners(context: StepContext): Promise<void> {
  const { order, lock } = context;
  for (const awaited of order.move?.awaits ?? []) {
    const progress = (await partnerOf(context, awaited.machine))?.progress;
    if (progress && outcomeOf(awaited, progress) === 'met') continue;
    await checkStillWanted(context);
    const name = nameIn(awaited.machine);
    const message = awaited.step
      ? `It is to take an address in a move that has failed on ${name}.`
      : `${name} was to take its address, and did not succeed.`;
    const outcome =
      order.found && !hasVacated(lock.report.progress) ? ' It was left as it is.' : '';
    throw new StepFailure({ kind: 'dependency', message: message + outcome });
  }
}

/**
 * Prepares the instance step. A machine that takes a floating address later does without it until
 * then, and its mark tells a run from any store that it has yet to take it.
 */
export async function prepareForMove(context: SpecContext): Promise<SpecContext> {
  const { order, lock, spec } = context;
  const { takes, givers = [] } = order.move ?? {};
  await checkPartners(context);
  if (givers.length > 0) await awaitLetGo(context, givers);
  const floating = lock.driver.addressing?.floating;
  if (!takes || !floating) return context;

  const { mend } = order;
  const fields = mend?.fields.filter((field) => field !== floating.key) ?? [];
  return {
    ...context,
    order: { ...order, mend: mend && { ...mend, fields } },
    spec: { ...floating.withStandIn(spec, takes.address), marks: { notReady: 'new' } },
  };
}

async function awaitLetGo({ lock, spec }: SpecContext, givers: string[]): Promise<void> {
  const backoff = new Backoff(STALE_GIVER_BACKOFF);
  for (const need of spec.addresses) {
    const { region, name } = need;
    const read = async () =>
      name === undefined
        ? findAddress(lock.driver.resources, need)
        : findResource(lock, { kind: 'address', scope: region, name });
    const isHeld = async () => (await read())?.users.some((user) => givers.includes(user));
    while ((await isHeld()) && (await backoff.pause()));
  }
}

/** Makes it part of the machine's update that another's step has changed its address. */
export async function noteReaddressed(context: SpecContext, machine: Machine): Promise<Machine> {
  const { order, lock, spec } = context;
  const key = lock.driver.addressing?.floating?.key;
  if (!order.move?.isReaddressed || order.move.takes || !key) return machine;
  lock.report.attempting([key]);
  return spec.lifecycle?.afterReady.length ? markReaddressed(context, machine) : machine;
}

/** A machine whose address changes enters service again, so that its `after_ready` hooks see the new one. */
export async function markReaddressed({ lock }: StepContext, machine: Machine): Promise<Machine> {
  if (machine.notReady || machine.state !== 'running') return machine;
  await amend(lock, machine, 'mark readiness', async (write) =>
    lock.driver.setMarks?.(machine, { notReady: 'drained' }, write),
  );
  return readAgain(lock, machine);
}

export function attach(lock: MachineLock, machine: Machine, attachment: Attachment): Promise<void> {
  const address =
    typeof attachment === 'string' ? `address ${attachment}` : describeResource(attachment);
  return amend(lock, machine, `attach ${address}`, async (write) =>
    lock.driver.addressing?.floating?.attach(machine, attachment, write),
  );
}

/** Tells a run on any store which IP the machine gives up. With no IP, it takes that mark off. */
export function markGiver(lock: MachineLock, machine: Machine, ip?: string): Promise<void> {
  return amend(lock, machine, 'mark address given up', async (write) =>
    lock.driver.setMarks?.(machine, { gaveUp: ip ?? null }, write),
  );
}

/** Sees to it that the hooks of a machine which has given up its address reach it, and not its taker. */
export async function reachGiver(subject: LifecycleSubject): Promise<LifecycleSubject> {
  const { lock, machine, lifecycle } = subject;
  const { gaveUp, publicIps, state } = machine;
  if (!gaveUp || !lifecycle || publicIps.includes(gaveUp)) return subject;
  // A handover that was cut short may have left it with no public address.
  const isCutOff = state === 'running' && !publicIps.some((ip) => familyOf(ip) === 'ipv4');
  if (isCutOff) await attach(lock, machine, 'ephemeral');
  const reachable = isCutOff ? await readAgain(lock, machine) : machine;
  return avoidingIp({ ...subject, machine: reachable }, gaveUp);
}

/**
 * An `ssh_host` that leads to a moving address would reach the other machine, so this one is
 * reached at its own address instead.
 */
export async function avoidingIp<Logins extends Pick<MachineSpec, 'deployment' | 'lifecycle'>>(
  logins: Logins,
  ip: string | undefined,
): Promise<Logins> {
  if (!ip) return logins;
  const { deployment, lifecycle } = logins;
  const direct = async (settings: DeploySettings) => {
    if (!settings.host) return settings;
    const answers = await lookup(settings.host, { all: true }).catch(() => []);
    return answers.some(({ address }) => address === ip)
      ? { ...settings, host: undefined }
      : settings;
  };
  return {
    ...logins,
    deployment: deployment && (await direct(deployment)),
    lifecycle: lifecycle && { ...lifecycle, access: await direct(lifecycle.access) },
  };
}

/**
 * Runs the hold step, which reserves the fixed IP of a machine that waits for others, so that the
 * cloud picks it for none of them. The reservation is a leftover, which the create releases.
 */
export async function holdIp(context: SpecContext): Promise<void> {
  const { lock, spec, order } = context;
  const { driver, record, report } = lock;
  const need = driver.addressing?.holdFor?.(spec);
  if (!need || record.intent || order.move?.givers?.length) return;
  await checkStillWanted(context);
  try {
    const held = await findResource(lock, { kind: 'address', scope: need.region, name: need.name });
    if (held) {
      // A run that was cut short has made it, perhaps from another store.
      if (held.mark?.machine === spec.name) await askRelease(lock, [asLeftover(held)]);
    } else if (order.move?.ip === 'fixed') {
      await obtainAddresses({ ...context, spec: { ...spec, addresses: [need] } });
    }
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    report.note(`Its IP was not reserved while it waits. ${error.message}`);
  }
}
