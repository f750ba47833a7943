import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { resolve } from 'import-meta-resolve';
import type { Dialect } from '../../config/model/dialect.ts';
import type { DriverDefinition } from '../contract/driver.ts';
import type { PackagedDriver } from '../index.ts';
import { guardDialect } from './dialect.ts';
import { guardDefinition } from './driver.ts';
import { asSentence, describeThrown, Guard } from './guard.ts';
import { conform } from './shapes/conform.ts';
import { DEFINITION } from './shapes/members.ts';

/** This is less than the daemon allows for reading a posted map, which imports the plugin too. */
const IMPORT_TIMEOUT_MS = 20_000;

export interface LoadedPlugin {
  dialect: Dialect;
  /** `secrets` are taken out of whatever the driver returns or throws. */
  definitionHiding(secrets: readonly string[]): DriverDefinition;
}

/** Imports the plugin as a module in `directory` would. */
export async function importPlugin(
  name: string,
  directory: string,
): Promise<LoadedPlugin | { fault: string }> {
  let exported: unknown;
  try {
    // Node 20 resolves only from the importing module, unless it is given an experimental flag.
    const url = resolve(name, pathToFileURL(join(directory, 'cloud')).href);
    exported = defaultOf(await inTime(import(url)));
  } catch (error) {
    return faultOf(`The package "${name}" cannot be imported`, error);
  }

  try {
    conform(DEFINITION, exported);
    const driver = exported as PackagedDriver;
    const dialect = guardDialect(name, driver.dialect);
    return {
      dialect,
      definitionHiding: (secrets) => guardDefinition(new Guard(name, secrets), driver, dialect),
    };
  } catch (error) {
    return faultOf(`The default export of the package "${name}" is no driver`, error);
  }
}

function faultOf(what: string, error: unknown): { fault: string } {
  const why = asSentence(describeThrown(error, []));
  return { fault: `${what}: ${why} Once that is fixed, restart any daemon or worker.` };
}

/** A compiler that turns `export default` into CommonJS leaves it one level further down. */
function defaultOf(module: { default?: { __esModule?: boolean; default?: unknown } }): unknown {
  return module.default?.__esModule ? module.default.default : module.default;
}

function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((fulfil, reject) => {
    const late = new Error(`It was still loading after ${IMPORT_TIMEOUT_MS / 1000} s.`);
    const timer = setTimeout(reject, IMPORT_TIMEOUT_MS, late);
    work.finally(() => clearTimeout(timer)).then(fulfil, reject);
  });
}
