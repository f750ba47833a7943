/** Says what each write to a machine that exists can change. */
import type { AddressingDriver } from '../../../drivers/contract/addressing.ts';
import type { DriftDriver } from '../../../drivers/contract/drift.ts';
import type { Driver, Machine } from '../../../drivers/contract/driver.ts';
import { withMarkChanges } from '../../../drivers/kit/marks.ts';
import type { Change, MachineWrites } from './machine-writes.ts';
import { overriding } from './overriding.ts';

const ADDRESSES = ['publicIps', 'privateIps', 'unknownAddresses', 'saltFields'];

const SETTINGS: Change = {
  fields: ['size', 'labels', 'tags', 'profile', 'onDestroy', 'lostOnStop', 'extra', ...ADDRESSES],
};

const setting = (values: Partial<Machine>, others: string[] = []): Change => ({
  fields: [...Object.keys(values), ...others],
  sets: Object.keys(values),
  assume: (machine) => ({ ...machine, ...values }),
});

export const switching = (state: Machine['state']): Change =>
  setting({ state, changing: false }, ['lostOnStop', ...ADDRESSES]);

export const FINISHING = setting({ isSuccessor: undefined });

export function withChangesRecorded(plain: Driver, machines: MachineWrites): Partial<Driver> {
  const { deploys, drift, addressing } = plain;
  const setMarks = plain.setMarks?.bind(plain);
  return {
    power: (ref, action, write) =>
      machines.changing(ref, switching(action === 'stop' ? 'stopped' : 'running'), () =>
        plain.power(ref, action, write),
      ),
    setMarks:
      setMarks &&
      ((machine, changes, write) => {
        const assume = (one: Machine) => withMarkChanges(one, changes);
        const change = { fields: Object.keys(changes), assume };
        return machines.changing(machine, change, () => setMarks(machine, changes, write));
      }),
    deploys: overriding(deploys, {
      markDeployed: (machine, deployment, write) =>
        machines.changing(machine, setting({ pendingDeploy: undefined }), () =>
          deploys.markDeployed(machine, deployment, write),
        ),
    }),
    drift: drift && recordDrift(drift, machines),
    addressing: addressing && recordAddressing(addressing, machines),
  };
}

function recordDrift(plain: DriftDriver, machines: MachineWrites): DriftDriver {
  const shutDown = plain.shutDown?.bind(plain);
  const restore = plain.restoreHardware?.bind(plain);
  return overriding(plain, {
    update: (request, write) =>
      machines.changing(request.machine, SETTINGS, () => plain.update(request, write)),
    adopt(pairing, write) {
      const change = setting({ managed: true, mapId: pairing.spec.mapId }, [
        'profile',
        'onDestroy',
      ]);
      return machines.changing(pairing.machine, change, () => plain.adopt(pairing, write));
    },
    shutDown:
      shutDown &&
      ((machine, write) =>
        machines.changing(machine, switching('stopped'), () => shutDown(machine, write))),
    restoreHardware:
      restore &&
      ((machine, hardware, write) =>
        machines.changing(machine, SETTINGS, () => restore(machine, hardware, write))),
  });
}

function recordAddressing(plain: AddressingDriver, machines: MachineWrites): AddressingDriver {
  const { floating } = plain;
  if (!floating) return plain;
  return overriding(plain, {
    floating: overriding(floating, {
      attach: (machine, attachment, write) =>
        machines.changing(machine, { fields: ADDRESSES }, () =>
          floating.attach(machine, attachment, write),
        ),
    }),
  });
}
