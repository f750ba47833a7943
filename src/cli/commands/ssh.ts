import { Option, type Command } from 'commander';
import type { LoginSource } from '../../app/machines/access.ts';
import type { Terminal } from '../../ssh/interactive.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { badInput, EXIT, exitCodeFor } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';

interface SshFlags extends SettingFlags, LoginSource {
  tty?: boolean;
}

export function define(): Command {
  const command = newCommand('cloudctl ssh')
    .usage('[options] <name> [-- COMMAND]')
    .description("Open a shell on a machine, or run a command, with the deploy's login.")
    .argument('<name>', "the machine's name", nonEmpty)
    .allowExcessArguments()
    .option('-t, --tty', 'give the command a terminal')
    .option('-m, --map <file>', 'take the login from this map', nonEmpty)
    .addOption(
      new Option('-p, --profile <profile>', 'take the login from this profile')
        .argParser(nonEmpty)
        .conflicts('map'),
    );
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const { flags, operands } = parseArguments<SshFlags>(define(), args.slice(0, end));
  const [name = '', stray] = operands;
  // Without the dashes, the `-c` of `sh -c` would be taken for one of cloudctl's own flags.
  if (stray !== undefined)
    throw badInput(`Put "--" before the command: cloudctl ssh NAME -- COMMAND`);
  const words = args.slice(end + 1);

  try {
    return await runSession(name, words.length > 0 ? words.join(' ') : undefined, flags);
  } catch (error) {
    exitCodeFor(error);
    return EXIT.noSession;
  }
}

async function runSession(name: string, command: string | undefined, flags: SshFlags) {
  const { readWorkspace } = await import('../workspace.ts');
  const { LocalService } = await import('../local/service.ts');
  const { findOnlyTarget } = await import('../salt/targets.ts');
  const { interact } = await import('../../ssh/interactive.ts');

  const service = new LocalService(await readWorkspace(flags));
  const target = await findOnlyTarget(service, name);
  const connection = await (await service.calls()).logIn(target, target.machine, flags);

  const { stdin: input, stdout: output, stderr: errors } = process;
  const terminal = flags.tty || (command === undefined && input.isTTY) ? ownTerminal() : undefined;
  // In raw mode every key goes to the machine, Ctrl-C and Ctrl-Z too.
  const isRaw = terminal !== undefined && input.isTTY;
  try {
    if (isRaw) input.setRawMode(true);
    return await interact(connection, { command, terminal, input, output, errors });
  } finally {
    if (isRaw) input.setRawMode(false);
    connection.close();
  }
}

function ownTerminal(): Terminal {
  const screen = process.stdout.isTTY ? process.stdout : process.stderr;
  return {
    name: process.env.TERM || 'dumb',
    size: () => ({ rows: screen.rows || 24, cols: screen.columns || 80 }),
    onResize: (listener) => void screen.on('resize', listener),
  };
}
