import { Argument, type Command, Option } from 'commander';
import { newCommand, parseArguments } from '../../arguments.ts';
import { complete } from './complete.ts';
import { fromBash } from './line.ts';
import { SCRIPTS, type Shell } from './scripts.ts';
import { badInput, EXIT } from '../../exit.ts';
import { print } from '../../streams.ts';

const SETUP = `
To turn it on, add to your shell's start-up file:
  bash   eval "$(cloudctl completion bash)"
  zsh    eval "$(cloudctl completion zsh)"     after compinit
  fish   cloudctl completion fish | source`;

export function define(): Command {
  return newCommand('cloudctl completion')
    .description('Print a script that completes cloudctl, and salt-cloud as its alias.')
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .addOption(new Option('--complete', 'answer the script about the words after --').hideHelp())
    .allowExcessArguments()
    .addHelpText('after', SETUP);
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<{ complete?: boolean }>(define(), args);
  const [shell, ...words] = operands as [Shell, ...string[]];
  if (flags.complete) await print(await answer(shell === 'bash' ? fromBash(words) : words));
  else if (words.length > 0) throw badInput('"completion" takes one shell.');
  else await print(SCRIPTS[shell]);
  return EXIT.done;
}

async function answer(words: string[]): Promise<string> {
  const { candidates, paths = 'none' } = await complete(words);
  const lines = candidates
    .filter(({ word }) => !/\p{Cc}/u.test(word))
    .map(({ word, description }) => (description ? `${word}\t${description}` : word));
  return `${[paths, ...lines].join('\n')}\n`;
}
