import type { Configuration } from '../../config/configuration.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Layer } from '../../config/files/layer.ts';
import { configurationFrom } from '../../config/load.ts';
import { Report } from '../../config/model/report.ts';
import { createSdb } from '../../config/files/sdb.ts';
import type { MachineSpec, Provider } from '../../config/model/spec.ts';
import { EMPTY, fromObject } from '../../config/yaml/tree.ts';
import type { PackagedDriver } from '../index.ts';
import { guardDialect } from '../plugins/dialect.ts';
import { conform } from '../plugins/shapes/conform.ts';
import { DEFINITION } from '../plugins/shapes/members.ts';

/** The name of the driver, the provider, the profile and the map. */
const NAME = 'conformance';

export interface Subject {
  driver: PackagedDriver;
  provider: Record<string, unknown>;
  profile: Record<string, unknown>;
}

/** Reads the settings as cloudctl reads files, with relative paths from the current directory. */
export function readSubject(
  subject: Subject,
  machine: { name: string; deploy: boolean },
): { provider: Provider; spec: MachineSpec } {
  const configuration = configurationOf(subject);
  const options = { mapId: NAME, flags: { deploy: machine.deploy } };
  const { specs, diagnostics } = configuration.readProfile(NAME, [machine.name], options);
  const [provider] = configuration.providers;
  const [spec] = specs;
  if (!provider || !spec) {
    throw new Error(`The settings were refused. ${diagnostics.map(describe).join(' ')}`);
  }
  return { provider, spec };
}

const describe = ({ summary, detail }: Diagnostic): string => `${summary}: ${detail}`;

function configurationOf({ driver, provider, profile }: Subject): Configuration {
  conform(DEFINITION, driver);
  const cwd = process.cwd();
  const sources = {
    directory: cwd,
    master: layerOf({}),
    main: layerOf({}),
    providers: layerOf({ [NAME]: { ...provider, driver: NAME } }),
    profiles: layerOf({ [NAME]: { ...profile, provider: NAME } }),
    sdb: createSdb({ options: EMPTY, env: {}, directory: cwd, cwd }),
    isMigrated: false,
  };
  return configurationFrom({ cwd, sources }, [guardDialect(NAME, driver.dialect)], new Report());
}

function layerOf(entries: object): Layer {
  return { root: fromObject(entries), broken: [], warnings: [], hasSaltFiles: false };
}
