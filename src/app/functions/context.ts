import { Backoff } from '../../base/time.ts';
import type { Resource, ResourceRef } from '../../drivers/contract/resources.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import type { AddressRequest, FunctionContext } from '../../drivers/contract/functions.ts';
import { checkFree, describeMismatch, describeResource } from '../../drivers/kit/addresses.ts';
import {
  carryOutWithRetries,
  findResource,
  plainDriverOf,
  recordMade,
  settleResource,
  type MachineLock,
} from '../../engine/index.ts';
import type { EventPayloads, EventType } from '../../events/catalogue.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';

/** `left` gathers what the function says that it has changed. */
export function contextFor(
  lock: MachineLock,
  { given, subject }: { given: CallArguments; subject: string },
  left: string[],
): FunctionContext {
  return {
    driver: plainDriverOf(lock.driver),
    given,
    emit: (event, fields) => publish(lock, event, fields),
    // Nothing is stored: only addresses and disks are shared with runs, and they have their own ways.
    write: (attempt) =>
      carryOutWithRetries(lock, {
        what: `call ${subject}`,
        holder: {},
        purpose: 'make',
        request: 'call',
        location: '',
        beforeNewRequest: () => undefined,
        attempt,
      }),
    obtainAddress: (request) => obtainAddress(lock, request),
    release: (ref, fields) => release(lock, ref, fields),
    warn: (message) => lock.report.warn(message),
    leave: (sentence) => left.push(sentence),
  };
}

function publish<Type extends EventType>(lock: MachineLock, type: Type, fields: object) {
  lock.report.emit(type, fields as EventPayloads[Type]);
  return lock.save();
}

async function obtainAddress(lock: MachineLock, wanted: AddressRequest) {
  const { region, name, family, ip } = wanted;
  const ref: ResourceRef = { kind: 'address', scope: region, name };
  const record = await lock.takeResource(ref);
  const request = `reserve ${ip ?? `any ${family ?? 'IP'}`} on request`;
  const fields = { name, region: { name: region } };

  let { found: address } = await settleResource(lock, ref, record, request);
  let isNew = false;
  if (!address) {
    record.claimedBy = undefined;
    await publish(lock, 'address.creating', { ...fields, address: ip });
    try {
      await carryOutWithRetries(lock, {
        what: `reserve ${describeResource(ref)}`,
        holder: record,
        purpose: 'make',
        request,
        location: region,
        beforeNewRequest: () => undefined,
        attempt: (write) => wanted.reserve(write),
      });
      isNew = true;
    } catch (error) {
      // Whoever reserved it, it is the address that was asked for.
      if (!isFailure(error, 'conflict')) throw error;
    }
    address = await findReserved(lock, ref);
  }
  if (!address) {
    throw new DriverError('conflict', `Someone deleted the ${describeResource(ref)} at once.`);
  }
  checkSuits(address, wanted);

  // It is now wanted for its own sake, so no machine's failure may release it.
  record.claimedBy = undefined;
  if (isNew) await publish(lock, 'address.created', { ...fields, address: address.ip });
  else await lock.save();
  return { address, isNew };
}

/** The function has made the request itself, so only a read can tell what came of it. */
async function findReserved(lock: MachineLock, ref: ResourceRef): Promise<Resource | undefined> {
  const { driver } = lock;
  const backoff = new Backoff({ firstMs: 250, longestMs: 2000, limitMs: driver.readLagMs ?? 0 });
  let made = await findResource(lock, ref);
  while (!made && (await backoff.pause())) made = await findResource(lock, ref);
  if (made) await recordMade(driver, made);
  return made;
}

function checkSuits(address: Resource, { family, ip }: AddressRequest): void {
  const name = `The ${describeResource(address)}`;
  const mismatch = describeMismatch(address, { role: 'external', family });
  if (mismatch) throw new DriverError('conflict', mismatch);
  if (ip !== undefined && address.ip !== ip) {
    throw new DriverError('conflict', `${name} exists with the IP ${address.ip}, not ${ip}.`);
  }
}

async function release(lock: MachineLock, ref: ResourceRef, more = {}): Promise<boolean> {
  const { kind, scope, name } = ref;
  const record = await lock.takeResource(ref);
  const { found } = await settleResource(lock, ref, record);
  if (!found) return false;

  // The cloud would delete an address from under the machine that holds it.
  if (kind === 'address') checkFree(found);
  if (found.users.length > 0) {
    const users = found.users.join(', ');
    throw new DriverError('conflict', `The ${describeResource(ref)} is in use by ${users}.`);
  }

  const place = kind === 'address' ? { region: { name: scope } } : { location: scope };
  const fields = { name, ...place, ...more };
  await publish(lock, `${kind}.deleting`, fields);
  await carryOutWithRetries(lock, {
    what: `release ${describeResource(ref)}`,
    holder: record,
    purpose: 'remove',
    request: `release ${found.id}`,
    location: scope,
    beforeNewRequest: () => undefined,
    attempt: async (write) => lock.driver.resources?.release({ ...ref, id: found.id }, write),
  });
  record.claimedBy = undefined;
  await publish(lock, `${kind}.deleted`, fields);
  return true;
}
