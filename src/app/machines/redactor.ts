import { join } from 'node:path';
import type { Configuration } from '../../config/configuration.ts';
import { Redactor, type Clouds } from '../../engine/index.ts';

/** The calls of one command share a reading of the maps. */
const redactors = new WeakMap<Clouds, Redactor>();

/** What a driver reads outside a run may be of any machine, so this hides the secrets of every held map too. */
export function redactorForReads(clouds: Clouds): Redactor {
  const { configuration } = clouds;
  const redactor =
    redactors.get(clouds) ??
    new Redactor({
      listSecrets: () => [...configuration.listSecrets(), ...secretsOfMaps(configuration)],
      listSecretPlaces: (profile) => configuration.listSecretPlaces(profile),
    });
  redactors.set(clouds, redactor);
  return redactor;
}

/** A survey leaves deploys out, and a whole reading leaves out a machine whose deploy has a fault. */
function secretsOfMaps(configuration: Configuration): Set<string> {
  const maps = configuration.surveyMaps().filter(({ specs }) => specs.length > 0);
  const specs = maps.flatMap(({ file, specs: surveyed }) => [
    ...surveyed,
    ...configuration.readMap(join(configuration.directory, file), {}).specs,
  ]);
  return new Set(specs.flatMap(({ secrets }) => secrets.map(({ value }) => value)));
}
