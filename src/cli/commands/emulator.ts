import { once } from 'node:events';
import type { Command } from 'commander';
import { DAY_MS } from '../../base/time.ts';
import { clouds } from '../../emulator/clouds.ts';
import { DEFAULT_FLAGS, type EmulatorFlags } from '../../emulator/core/cloud.ts';
import { newCommand, nonEmpty, numberBetween, parseArguments } from '../arguments.ts';
import { describeError, EXIT, Exit } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { print } from '../streams.ts';

interface Flags extends EmulatorFlags {
  port: number;
  host: string;
}

export function define(): Command {
  const { seed, faultRate, ...timings } = DEFAULT_FLAGS;
  const whole = (max: number) => numberBetween(0, max, 'whole number');
  const milliseconds = whole(DAY_MS);
  const addZones = (text: string, zones: string[] = []) => [...zones, ...nonEmpty(text).split(',')];

  return newCommand('cloudctl emulator')
    .description('Serve stand-ins for Compute Engine, EC2 and a Proxmox VE cluster, on one port.')
    .option('--port <n>', 'the port, or 0 for any free one', whole(65_535), 8089)
    .option('--host <address>', 'the address to listen on', nonEmpty, '127.0.0.1')
    .option('--accept-any', 'take any well-formed zone, size, image and network to exist')
    .optionsGroup('Timings, in milliseconds:')
    .option('--request-ms <n>', 'a round trip', milliseconds, timings.requestMs)
    .option('--address-ms <n>', 'reserving an address', milliseconds, timings.addressMs)
    .option('--instance-ms <n>', 'creating an instance', milliseconds, timings.instanceMs)
    .option('--delete-ms <n>', 'deleting an instance', milliseconds, timings.deleteMs)
    .optionsGroup('Faults:')
    .option(
      '--fault-rate <share>',
      'the share of calls that fail',
      numberBetween(0, 1, 'number'),
      faultRate,
    )
    .option('--stock-out <zones>', 'zones or nodes with no capacity, parted by commas', addZones)
    .option('--seed <n>', 'the seed of every random choice', whole(2 ** 32 - 1), seed);
}

export async function main(args: string[]): Promise<number> {
  const flags = parseArguments<Flags>(define(), args).flags;
  const { port, host } = flags;
  const options = Object.fromEntries(clouds.map((cloud) => [cloud.name, cloud.optionsFrom(flags)]));

  const { startEmulator } = await import('../../emulator/server.ts');
  const emulator = await startEmulator({ port, host, options }).catch((error: unknown) => {
    const advice = 'Check --host and --port.';
    throw new Exit(EXIT.failed, `The emulator cannot start: ${describeError(error)}. ${advice}`);
  });

  const stopped = once(catchInterrupt(), 'abort');
  await print(greeting(emulator.url));
  await stopped;
  await emulator.close();
  return EXIT.done;
}

function greeting(url: string): string {
  const width = Math.max(...clouds.map(({ name }) => `${name}:`.length));
  const lines = clouds.flatMap(({ name, directions }) =>
    directions.map((line, index) => `  ${(index === 0 ? `${name}:` : '').padEnd(width)} ${line}\n`),
  );
  return `The emulator is listening on ${url}\n${lines.join('')}`;
}
