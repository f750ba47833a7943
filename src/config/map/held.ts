import { extname, join, parse, relative } from 'node:path';
import type { HeldMap } from '../configuration.ts';
import { listFiles } from '../files.ts';
import { YAML_EXTENSIONS } from '../layer.ts';

const FOLDERS = ['maps', 'cloud.maps.d'];
const EXTENSIONS = [...YAML_EXTENSIONS, '.map', '.sls', ''];

export function listHeldMaps(directory: string): HeldMap[] {
  const paths = FOLDERS.flatMap((folder) => {
    const listing = listFiles(join(directory, folder));
    return Array.isArray(listing) ? listing : [];
  });
  return paths
    .filter((path) => EXTENSIONS.includes(extname(path)))
    .map((path) => ({ name: parse(path).name, file: relative(directory, path), path }));
}
