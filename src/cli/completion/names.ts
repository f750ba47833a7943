/** Candidates that come from the user's files and from the drivers. No cloud is asked. */
import type { Configuration } from '../../config/configuration.ts';
import { displayPath } from '../../config/files.ts';
import { LOG_LEVELS } from '../../config/log-levels.ts';
import { drivers } from '../../drivers/builtin.ts';
import type { Signature } from '../../engine/functions.ts';
import { OUTPUTTERS } from '../outputters/index.ts';
import { readConfiguration } from '../workspace.ts';
import type { Candidate } from './complete.ts';
import type { Line } from './line.ts';

export async function namesFor(placeholder: string, line: Line): Promise<string[]> {
  switch (placeholder) {
    case 'format':
      return [...OUTPUTTERS.keys()];
    case 'level':
      return [...LOG_LEVELS];
    case 'map':
      return configurationOf(line)
        .listMaps()
        .map(({ path }) => displayPath(process.cwd(), path));
    case 'profile':
      return configurationOf(line)
        .showProfiles()
        .map(({ name }) => name);
    case 'provider':
      return aliasesOf(line);
    case 'function':
    case 'action':
      return distinct((await signaturesOf(placeholder)).map(({ name }) => name));
    default:
      return [];
  }
}

/** A function takes its provider first. After that, and for an action, come `KEY=VALUE` pairs. */
export async function callOperands(line: Line): Promise<Candidate[]> {
  const { values, operands } = line;
  const kind = values.has('function') ? 'function' : 'action';
  if (kind === 'function' && operands.length === 0)
    return aliasesOf(line).map((word) => ({ word }));

  const signature = (await signaturesOf(kind)).find(({ name }) => name === values.get(kind));
  return (signature?.arguments ?? [])
    .map(({ name, expected }) => ({ word: `${name}=`, description: expected }))
    .filter(({ word }) => !operands.some((operand) => operand.startsWith(word)));
}

function configurationOf({ values }: Line): Configuration {
  return readConfiguration({ configDir: values.get('configDir') });
}

function aliasesOf(line: Line): string[] {
  return distinct(configurationOf(line).providers.map(({ alias }) => alias));
}

async function signaturesOf(kind: 'function' | 'action'): Promise<Signature[]> {
  const { actionsOf, functionsOf } = await import('../../engine/functions.ts');
  const list = kind === 'function' ? functionsOf : actionsOf;
  return (await Promise.all(drivers.map(list))).flat();
}

const distinct = (names: string[]): string[] => [...new Set(names)];
