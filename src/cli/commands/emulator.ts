import { once } from 'node:events';
import type { Command } from 'commander';
import { DEFAULT_SETTINGS } from '../../emulator/gce/options.ts';
import { DEFAULT_LOGIN } from '../../emulator/proxmox/options.ts';
import { newCommand, nonEmpty, numberBetween, parseArguments } from '../arguments.ts';
import { describeError, EXIT, Exit } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { print } from '../streams.ts';

interface EmulatorFlags {
  port: number;
  host: string;
  seed: number;
  requestMs: number;
  addressMs: number;
  instanceMs: number;
  deleteMs: number;
  acceptAny?: boolean;
  faultRate: number;
  stockOut?: string[];
}

const DAY_MS = 86_400_000;

export function define(): Command {
  const { seed, timings } = DEFAULT_SETTINGS;
  const whole = (max: number) => numberBetween(0, max, 'whole number');
  const milliseconds = whole(DAY_MS);
  const addZones = (text: string, zones: string[] = []) => [...zones, ...nonEmpty(text).split(',')];

  return newCommand('cloudctl emulator')
    .description('Serve stand-ins for Google Compute Engine and a Proxmox VE cluster, on one port.')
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
      0,
    )
    .option('--stock-out <zones>', 'zones or nodes with no capacity, parted by commas', addZones)
    .option('--seed <n>', 'the seed of every random choice', whole(2 ** 32 - 1), seed);
}

export async function main(args: string[]): Promise<number> {
  const flags = parseArguments<EmulatorFlags>(define(), args).flags;
  const { port, host, seed, acceptAny, requestMs, addressMs, instanceMs, deleteMs } = flags;
  const third = flags.faultRate / 3;

  const { startEmulator } = await import('../../emulator/server.ts');
  const emulator = await startEmulator({
    port,
    host,
    seed,
    acceptAny,
    timings: { requestMs, addressMs, instanceMs, deleteMs },
    faultRates: { errorBefore: third, errorAfter: third, resetAfter: third },
    outOfStock: flags.stockOut,
    proxmox: {
      seed,
      timings: { requestMs, createMs: instanceMs },
      faultRates: { errorBefore: third, errorAfter: third, resetAfter: third },
      outOfSpace: flags.stockOut,
    },
  }).catch((error: unknown) => {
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
  const { user, password, tokenId, tokenSecret } = DEFAULT_LOGIN;
  return [
    `The emulator is listening on ${url}`,
    "  gce:     that is the provider's api_endpoint; any key gets a token at /token",
    `  proxmox: that is the provider's url; user ${user}, with password ${password}`,
    `           or token ${tokenId}=${tokenSecret}\n`,
  ].join('\n');
}
