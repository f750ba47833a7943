/** Decides whether a driver's name stands for a package, without running any of its code. */
import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { CONTRACT_VERSION } from '../index.ts';

/** npm's rule for new packages. It leaves no room for a path, a URL, a subpath or `#import`. */
const PACKAGE_NAME = /^(@[a-z\d][a-z\d._-]*\/)?[a-z\d][a-z\d._-]*$/;
/** No driver of salt-cloud's has such a sign in its name. */
const SIGN_OF_PACKAGE = /[@/\\:.#-]/;

export type Finding = { isDriver: true } | { fault: string };

/**
 * Returns undefined for a plain word, such as `linode`, that no driver plugin answers to. Only a
 * package that declares itself a driver is ever imported: `linode` and `vmware` are also unrelated
 * packages. A package that is there and cannot be read, or that the project depends on and lacks,
 * may be a plugin, and so is a fault.
 */
export function findPlugin(name: string, directory: string): Finding | undefined {
  const unlessPlainWord = (fault: string) => (SIGN_OF_PACKAGE.test(name) ? { fault } : undefined);
  if (!PACKAGE_NAME.test(name) || isBuiltin(name)) {
    return unlessPlainWord(
      `"${name}" is not the name of a package. A driver cannot be a path, a URL or a part of Node.`,
    );
  }

  const folder = folderOf(name, directory);
  if (!folder) {
    const fault = `The package "${name}" is not installed for ${directory}. Install it there with npm.`;
    return isDependency(name, directory) ? { fault } : unlessPlainWord(fault);
  }

  let contract: unknown;
  try {
    contract = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))?.cloudctl?.contract;
  } catch (error) {
    return { fault: `The package "${name}" cannot be read: ${messageOf(error)}.` };
  }
  if (contract === undefined) {
    return unlessPlainWord(
      `The package "${name}" is no cloudctl driver: its package.json has no "cloudctl.contract".`,
    );
  }
  if (contract === CONTRACT_VERSION) return { isDriver: true };
  return {
    fault:
      `The package "${name}" is written for version ${JSON.stringify(contract)} of the driver ` +
      `contract, and this cloudctl has version ${CONTRACT_VERSION}. Install releases that agree.`,
  };
}

/** Tells whether a package.json in the directory or above it asks for the package. */
function isDependency(name: string, directory: string): boolean {
  try {
    const manifest = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
    const { dependencies, devDependencies, optionalDependencies } = manifest;
    const all = { ...dependencies, ...devDependencies, ...optionalDependencies };
    if (Object.hasOwn(all, name)) return true;
  } catch {
    // Most directories have no package.json.
  }
  const parent = dirname(directory);
  return parent !== directory && isDependency(name, parent);
}

/**
 * Finds the package's folder as Node would. Node's own resolver shows no package.json that
 * `exports` hides.
 */
function folderOf(name: string, directory: string): string | undefined {
  const folder = join(directory, 'node_modules', name);
  if (existsSync(folder)) return folder;
  const parent = dirname(directory);
  return parent === directory ? undefined : folderOf(name, parent);
}
