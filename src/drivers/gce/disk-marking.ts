import { randomUUID } from 'node:crypto';
import type { Machine, Write } from '../contract/driver.ts';
import type { ComputeApi } from './api/compute-api.ts';
import type { Instance } from './api/sdk.ts';
import type { ComputeWriter } from './api/writer.ts';
import { usersOfDisk } from './disk-reuse.ts';
import { ownerLabels, ownerOfDisk } from './marks.ts';
import { lastSegment, regionOf, scopeOf } from './paths.ts';

/** The disks that are attached as a kept volume is, and under a name that one could have. */
function volumeLikeDisks({ name: machine, extra }: Machine): string[] {
  const { disks }: Pick<Instance, 'disks'> = extra;
  return (disks ?? [])
    .filter(
      ({ boot, autoDelete, source }) => !boot && !autoDelete && scopeOf(source ?? '', 'zones'),
    )
    .filter(({ source, deviceName }) => lastSegment(source ?? '') === deviceName)
    .flatMap(({ deviceName }) => (deviceName?.startsWith(`${machine}-`) ? deviceName : []));
}

/**
 * Labels the machine's volumes that somebody else made. Once the machine is gone, nothing else
 * would tell them from a stranger's disks.
 */
export async function markVolumes(
  api: ComputeApi,
  writer: ComputeWriter,
  machine: Machine,
  write: Write,
) {
  const { project } = api;
  const zone = machine.location;
  for (const name of volumeLikeDisks(machine)) {
    const disk = await api.get('disks.get', regionOf(zone), () =>
      api.client('disks').get({ project, zone, disk: name }),
    );
    if (!disk || ownerOfDisk(disk.labels) || usersOfDisk(disk).join() !== machine.name) continue;

    const zoneSetLabelsRequestResource = {
      labels: { ...disk.labels, ...ownerLabels(machine.name) },
      labelFingerprint: disk.labelFingerprint,
    };
    const request = { project, zone, resource: name, zoneSetLabelsRequestResource };
    await writer.perform(
      {
        method: 'disks.setLabels',
        scope: { zone },
        send: (requestId) => api.client('disks').setLabels({ ...request, requestId }),
        findTarget: () => Promise.resolve(undefined),
      },
      // The fingerprint makes a repeat harmless, so each call can be a request of its own.
      { ...write, id: randomUUID(), repeated: false },
    );
  }
}
