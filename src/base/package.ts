/** Finds the package's own files, from a source, from what tsc made of it, and from the bundle. */
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

interface Manifest {
  version: string;
  dependencies: Record<string, string>;
}

// Node lets a package name itself, at any depth and wherever it is installed.
const MANIFEST = 'cloudctl/package.json';
const require = createRequire(import.meta.url);

export const readManifest = (): Manifest => require(MANIFEST);

export const packagePath = (name: string): string => join(dirname(require.resolve(MANIFEST)), name);

/** The path of a file that the build puts in dist/assets/. */
export const assetPath = (name: string): string => packagePath(join('dist/assets', name));
