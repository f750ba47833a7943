import type { Machine } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { ComputeApi } from './api/compute-api.ts';
import { regionOf } from './paths.ts';

/** Reads the first serial port, of which Google keeps the last megabyte. */
export async function readConsole(api: ComputeApi, machine: Machine): Promise<string> {
  const { name: instance, location: zone, state } = machine;
  if (state !== 'running') {
    const message = `GCE keeps a console only while its machine runs, and this one is ${state}.`;
    throw new DriverError('conflict', message);
  }
  const [{ contents }] = await api.read('instances.getSerialPortOutput', regionOf(zone), () =>
    api.client('instances').getSerialPortOutput({ project: api.project, zone, instance }),
  );
  return contents ?? '';
}
