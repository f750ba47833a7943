import { DeployError } from './error.ts';

/** Quotes any text as one word for a POSIX shell. */
export function quote(value: string): string {
  return `'${value.replaceAll("'", `'\\''`)}'`;
}

/** A line that sets a variable. Its name cannot be quoted, so it is checked. */
export function exportLine(name: string, value: string): string {
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new DeployError(`${JSON.stringify(name)} in script_env cannot name a variable.`);
  }
  return `export ${name}=${quote(value)}`;
}

/** A path that no command takes for an option. Commands and SFTP both start in the home folder. */
export function remotePath(path: string): string {
  return path.startsWith('/') ? path : `./${path.replace(/^~(\/|$)/, '')}`;
}
