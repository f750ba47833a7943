import type { Resource, ResourceRef } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import type { AddressRequest, FunctionContext } from '../../drivers/contract/functions.ts';
import type { EventPayloads, EventType } from '../../events/catalogue.ts';
import { checkFree, describeMismatch } from '../../engine/steps/addresses.ts';
import type { Custody } from '../../engine/machine/custody.ts';
import { carryOutWithRetries } from '../../engine/machine/intents.ts';
import { describeResource } from '../../engine/machine/leftovers.ts';
import { findResource, settleResource } from '../../engine/machine/settle.ts';
import type { Arguments } from './arguments.ts';

/** `left` gathers what the function says that it has changed. */
export function contextFor(custody: Custody, given: Arguments, left: string[]): FunctionContext {
  return {
    driver: custody.driver,
    given,
    emit: (event, fields) => publish(custody, event, fields),
    // Nothing is stored: only addresses and disks are shared with runs, and they have their own ways.
    write: (attempt) =>
      carryOutWithRetries(custody, {
        holder: {},
        purpose: 'make',
        request: 'call',
        location: '',
        beforeNewRequest: () => undefined,
        attempt,
      }),
    obtainAddress: (request) => obtainAddress(custody, request),
    release: (ref, fields) => release(custody, ref, fields),
    warn: (message) => custody.report.warn(message),
    leave: (sentence) => left.push(sentence),
  };
}

function publish<Type extends EventType>(custody: Custody, type: Type, fields: object) {
  custody.report.emit(type, fields as EventPayloads[Type]);
  return custody.save();
}

async function obtainAddress(custody: Custody, wanted: AddressRequest) {
  const { region, name, family, ip } = wanted;
  const ref: ResourceRef = { kind: 'address', scope: region, name };
  const record = await custody.takeResource(ref);
  const request = `reserve ${ip ?? `any ${family ?? 'IP'}`} on request`;
  const fields = { name, region: { name: region } };

  let { found: address } = await settleResource(custody, ref, record, request);
  let isNew = false;
  if (!address) {
    record.claimedBy = undefined;
    await publish(custody, 'address.creating', { ...fields, address: ip });
    try {
      await carryOutWithRetries(custody, {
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
    address = await findResource(custody, ref);
  }
  if (!address) {
    throw new DriverError('conflict', `Someone deleted the ${describeResource(ref)} at once.`);
  }
  checkSuits(address, wanted);

  // It is now wanted for its own sake, so no machine's failure may release it.
  record.claimedBy = undefined;
  if (isNew) await publish(custody, 'address.created', { ...fields, address: address.ip });
  else await custody.save();
  return { address, isNew };
}

function checkSuits(address: Resource, { family, ip }: AddressRequest): void {
  const name = `The ${describeResource(address)}`;
  const mismatch = describeMismatch(address, { role: 'external', family });
  if (mismatch) throw new DriverError('conflict', mismatch);
  if (ip !== undefined && address.ip !== ip) {
    throw new DriverError('conflict', `${name} exists with the IP ${address.ip}, not ${ip}.`);
  }
}

async function release(custody: Custody, ref: ResourceRef, more = {}): Promise<boolean> {
  const { kind, scope, name } = ref;
  const record = await custody.takeResource(ref);
  const { found } = await settleResource(custody, ref, record);
  if (!found) return false;

  // The cloud would delete an address from under the machine that holds it.
  if (kind === 'address') checkFree(found);
  if (found.users.length > 0) {
    const users = found.users.join(', ');
    throw new DriverError('conflict', `The ${describeResource(ref)} is in use by ${users}.`);
  }

  const place = kind === 'address' ? { region: { name: scope } } : { location: scope };
  const fields = { name, ...place, ...more };
  await publish(custody, `${kind}.deleting`, fields);
  await carryOutWithRetries(custody, {
    holder: record,
    purpose: 'remove',
    request: `release ${found.id}`,
    location: scope,
    beforeNewRequest: () => undefined,
    attempt: async (write) => custody.driver.resources?.release(ref, write),
  });
  record.claimedBy = undefined;
  await publish(custody, `${kind}.deleted`, fields);
  return true;
}
