import type { z } from 'zod';
import { hasErrors } from '../../base/diagnostic.ts';
import type { Dialect, SettingsReader } from '../../config/model/dialect.ts';
import { COMMON_MACHINE_KEYS } from '../../config/keys/names.ts';
import { RecordReader } from '../../config/keys/reader.ts';
import type { PackagedDriver } from '../index.ts';
import { Guard } from './guard.ts';
import { type EveryFieldOf } from './shapes/conform.ts';
import { DESTROY_OPTIONS, EXCESSES, MACHINE_READING, PROVIDER_READING } from './shapes/readings.ts';

/** Names the dialect and its accounts after the plugin, and turns its faults into diagnostics. */
export function guardDialect(name: string, dialect: PackagedDriver['dialect']): Dialect {
  // The reader takes the secrets of its own record out of what is reported.
  const guard = new Guard(name, []);
  const { posted } = dialect;

  function read<T>(
    method: string,
    shape: z.ZodType<T>,
    reader: SettingsReader,
    call: () => unknown,
  ) {
    const refuse = (detail: string) => reader.error('driver', 'Fault in a plugin', detail);
    try {
      const reading = guard.compute(method, shape.optional(), call);
      if (reading || hasReportedError(reader)) return reading;
      refuse(`The package "${name}" refused these settings in ${method}, and gave no reason.`);
    } catch (error) {
      refuse(guard.text(error));
    }
    return undefined;
  }

  return {
    driver: name,
    providerKeys: [...dialect.providerKeys],
    machineKeys: [...dialect.machineKeys],
    // When the keys of every driver are resolved is not for a driver to say.
    referenceKeys: dialect.referenceKeys?.filter((key) => !COMMON_MACHINE_KEYS.includes(key)),
    defaultKeyFile: dialect.defaultKeyFile,
    // These two are internal, and keep the keys of one of salt-cloud's drivers working.
    keyFileKey: undefined,
    fallbackUsernames: undefined,
    alwaysLogsIn: dialect.alwaysLogsIn,
    ignoresMainFile: dialect.ignoresMainFile,
    // This is internal: a plugin takes all of its keys from the main file, or none.
    mainFile: undefined,
    wasSkipped: undefined,
    // A plugin is given no renderer, so it has no templates.
    templateIn: undefined,
    textsOf: undefined,
    // This is internal: a plugin's secrets are known by the names of their keys.
    secretsOf: undefined,
    // It is internal: a plugin's machine shows each key under the files' own name.
    pathsInCloud: undefined,
    // This one is internal as well: a plugin states a machine's memory in its size.
    memoryOf: undefined,
    // This is internal too: only the built-in drivers succeed one of salt-cloud's.
    migration: undefined,
    // A plugin reports such a fault in `readMachine`, or in its driver's `check`.
    checkReach: undefined,

    readProvider(reader) {
      const call = () => dialect.readProvider(reader);
      const reading = read('readProvider', PROVIDER_READING, reader, call);
      // No name of a driver holds a colon, so no other driver's account can begin like this.
      return reading && { ...reading, account: `${name}:${reading.account}` };
    },
    readMachine: (reader, machine) =>
      read('readMachine', MACHINE_READING, reader, () => dialect.readMachine(reader, machine)),
    readDestroyOptions: (reader) =>
      guard.compute('readDestroyOptions', DESTROY_OPTIONS, () =>
        dialect.readDestroyOptions(reader),
      ),

    posted: posted && {
      // Whether a request may set `script` or `provider` is not for a driver to say.
      keys: posted.keys.filter((key) => dialect.machineKeys.includes(key)),
      check(reader, granted) {
        try {
          return guard.compute('posted.check', EXCESSES, () => posted.check(reader, granted));
        } catch (error) {
          return [{ key: 'driver', detail: guard.text(error) }];
        }
      },
    },
  } satisfies Dialect & EveryFieldOf<Dialect>;
}

function hasReportedError(reader: SettingsReader): boolean {
  return reader instanceof RecordReader && hasErrors(reader.findings());
}
