import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../../base/errors.ts';
import { packagePath } from '../../base/package.ts';
import { quote } from '../../ssh/shell.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { printLines } from '../render/format.ts';

/** The package ships these folders as its samples. */
const FOLDERS = ['providers', 'profiles', 'maps'];
/** Beside salt-cloud's files, the sample providers would join the real ones and fail each listing. */
const SALT_FILES = /^cloud(\.(conf|providers|profiles|maps)(\.d)?)?$/;
const FIRST_MAP = 'maps/vpn.yml';

export function define(): Command {
  return newCommand('cloudctl init')
    .description(
      'Write sample providers, profiles and maps, which run on the emulator as they are.',
    )
    .argument('[directory]', 'where to write them; by default the current one', nonEmpty);
}

export async function main(args: string[]): Promise<number> {
  const [directory = '.'] = parseArguments(define(), args).operands;
  const files = writeSamples(directory);
  await printLines([
    `Wrote these files to ${resolve(directory)}:`,
    ...files.map((file) => `  ${file}`),
    '',
    'Try them on the emulator, which needs no account:',
    ...nextCommands(directory).map((command) => `  ${command}`),
    '',
    'For a real run, fill in providers/, and delete the providers and profiles of the clouds that',
    'you lack. "cloudctl doctor" then checks your credentials.',
  ]);
  return EXIT.done;
}

/** Writes all of the samples or none. Returns their paths within the directory. */
function writeSamples(directory: string): string[] {
  const made: string[] = [];
  let taken: string[];
  try {
    mkdirSync(directory, { recursive: true });
    taken = readdirSync(directory).filter((one) => FOLDERS.includes(one) || SALT_FILES.test(one));
    if (taken.length === 0) {
      return FOLDERS.flatMap((folder) => {
        mkdirSync(join(directory, folder));
        made.push(join(directory, folder));
        return copyFolder(folder, directory);
      });
    }
  } catch (error) {
    for (const folder of made) rmSync(folder, { recursive: true, force: true });
    throw badInput(`The samples cannot be written to ${resolve(directory)}. ${messageOf(error)}`);
  }
  throw badInput(
    `Nothing was written, since ${resolve(directory)} already has ${taken.join(', ')}. ` +
      'Name a new directory: cloudctl init DIRECTORY.',
  );
}

/** The copies get the user's own permissions, since an installed package may be read-only. */
function copyFolder(folder: string, directory: string): string[] {
  const files = readdirSync(packagePath(folder)).map((name) => join(folder, name));
  for (const file of files) {
    writeFileSync(join(directory, file), readFileSync(packagePath(file)), { flag: 'wx' });
  }
  return files;
}

function nextCommands(directory: string): string[] {
  const { CLOUDCTL_CONFIG_DIR, SALT_CONFIG_DIR } = process.env;
  // Either variable would beat the current directory.
  const flags = CLOUDCTL_CONFIG_DIR || SALT_CONFIG_DIR ? '-c . --emulate' : '--emulate';
  const path = /^\w[\w./-]*$/.test(directory) ? directory : quote(resolve(directory));
  return [
    ...(resolve(directory) === process.cwd() ? [] : [`cd ${path}`]),
    `cloudctl plan ${flags} -m ${FIRST_MAP}`,
    `cloudctl ${flags} -m ${FIRST_MAP} -P -y`,
    `cloudctl ${flags} -Q`,
  ];
}
