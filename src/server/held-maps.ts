import { basename } from 'node:path';
import type { Configuration } from '../config/configuration.ts';
import type { HeldMap } from '../config/maps/held.ts';
import { suggest } from '../base/suggest.ts';
import { Problem } from './problem.ts';

/** The name is only ever compared with a listing, so it cannot lead out of the folder. */
export function findHeldMap(configuration: Configuration, name: string): HeldMap {
  const maps = configuration.listMaps();
  const [map, other] = maps.filter((one) => one.name === name || basename(one.file) === name);
  if (!map) {
    const names = maps.map((one) => one.name);
    throw new Problem(404, `The daemon holds no map named "${name}".${suggest(name, names)}`);
  }
  if (other) throw new Problem(409, `"${name}" could be ${map.file} or ${other.file}.`);
  return map;
}
