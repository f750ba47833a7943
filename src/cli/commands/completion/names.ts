/** Candidates that come from the user's files and from the drivers. No cloud is asked. */
import type { Configuration } from '../../../config/configuration.ts';
import { displayPath } from '../../../config/files/read.ts';
import { LOG_LEVELS } from '../../../config/main/log-levels.ts';
import type { Signature } from '../../../app/functions/functions.ts';
import { driversOf } from '../../../drivers/plugins/load.ts';
import { OUTPUTTERS } from '../../render/outputters/index.ts';
import { readFiles } from '../../workspace.ts';
import type { Suggestion } from './complete.ts';
import type { Line } from './line.ts';

export async function namesFor(placeholder: string, line: Line): Promise<string[]> {
  switch (placeholder) {
    case 'format':
      return [...OUTPUTTERS.keys()];
    case 'level':
      return [...LOG_LEVELS];
    case 'map':
      return (await configurationOf(line))
        .listMaps()
        .map(({ path }) => displayPath(process.cwd(), path));
    case 'profile':
      return (await configurationOf(line)).showProfiles().map(({ name }) => name);
    case 'provider':
      return aliasesOf(line);
    case 'function':
    case 'action':
      return distinct((await signaturesOf(placeholder, line)).map(({ name }) => name));
    default:
      return [];
  }
}

/** A function takes its provider first. After that, and for an action, come `KEY=VALUE` pairs. */
export async function callOperands(line: Line): Promise<Suggestion[]> {
  const { values, operands } = line;
  const kind = values.has('function') ? 'function' : 'action';
  if (kind === 'function' && operands.length === 0)
    return (await aliasesOf(line)).map((word) => ({ word }));

  const signature = (await signaturesOf(kind, line)).find(({ name }) => name === values.get(kind));
  return (signature?.arguments ?? [])
    .map(({ name, expected }) => ({ word: `${name}=`, description: expected }))
    .filter(({ word }) => !operands.some((operand) => operand.startsWith(word)));
}

function configurationOf({ values }: Line): Promise<Configuration> {
  return readFiles({ configDir: values.get('configDir') });
}

async function aliasesOf(line: Line): Promise<string[]> {
  const { providers } = await configurationOf(line);
  return distinct(providers.map(({ alias }) => alias));
}

async function signaturesOf(kind: 'function' | 'action', line: Line): Promise<Signature[]> {
  const { actionsOf, functionsOf } = await import('../../../app/functions/functions.ts');
  const list = kind === 'function' ? functionsOf : actionsOf;
  const lists = await Promise.allSettled(driversOf(await configurationOf(line)).map(list));
  return lists.flatMap((one) => (one.status === 'fulfilled' ? one.value : []));
}

const distinct = (names: string[]): string[] => [...new Set(names)];
