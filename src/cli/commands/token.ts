import { Option, type Command } from 'commander';
import { RefusedError } from '../../base/refused.ts';
import { ROLES, type Role } from '../../app/scope/caller.ts';
import { Tokens } from '../../server/auth/tokens.ts';
import { newCommand, parseArguments } from '../arguments.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, say, sayWarning } from '../streams.ts';
import { addFormatFlag, printJson, printLines, table, type FormatFlags } from '../render/format.ts';

const ACTIONS = new Map([
  ['create', { define: defineCreate, run: create }],
  ['list', { define: defineList, run: list }],
  ['revoke', { define: defineRevoke, run: revoke }],
]);

const USAGE = `Usage: cloudctl token create NAME --role ${ROLES.join('|')}
       cloudctl token list
       cloudctl token revoke NAME

Manage the daemon's tokens, in the store that it uses.
Run "cloudctl token ACTION --help" for the options.`;

export function define(): Command {
  const command = newCommand('cloudctl token');
  for (const [name, action] of ACTIONS) command.addCommand(action.define(newCommand(name)));
  return command;
}

export async function main([name = '', ...args]: string[]): Promise<number> {
  const action = ACTIONS.get(name);
  if (action) await action.run(action.define(newCommand(`cloudctl token ${name}`)), args);
  else if (name === '-h' || name === '--help') await print(`${USAGE}\n`);
  else throw badInput(`"token" is followed by create, list or revoke.\n${USAGE}`);
  return EXIT.done;
}

function defineCreate(command: Command): Command {
  command
    .description('Make a token, and print its secret.')
    .argument('<name>', 'who holds it, as runs will record')
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory());
  return addSettingFlags(command);
}

async function create(command: Command, args: string[]): Promise<void> {
  const { flags, operands } = parseArguments<SettingFlags & { role: Role }>(command, args);
  const [name = ''] = operands;

  await withTokens(flags, async (tokens) => {
    const secret = await tokens.create(name, flags.role);
    if (!(await print(`${secret}\n`).catch(() => false))) {
      await tokens.revoke(name);
      throw new Exit(EXIT.failed, 'The secret could not be printed, so the token was not kept.');
    }
    say(`Made the ${flags.role} token "${name}". Its secret cannot be shown again.`);
  });
}

function defineList(command: Command): Command {
  return addSettingFlags(addFormatFlag(command.description('List the tokens.')));
}

async function list(command: Command, args: string[]): Promise<void> {
  const { flags } = parseArguments<SettingFlags & FormatFlags>(command, args);

  const all = await withTokens(flags, (tokens) => tokens.list());
  if (flags.output === 'json') {
    await printJson(
      all.map(({ name, role, createdAt }) => ({ name, role, created_at: createdAt })),
    );
  } else if (all.length === 0) {
    say('There are no tokens.');
  } else {
    const rows = all.map(({ name, role, createdAt }) => [name, role, createdAt]);
    await printLines(table(['NAME', 'ROLE', 'CREATED'], rows));
  }
}

function defineRevoke(command: Command): Command {
  command.description('Revoke a token, on every daemon that shares the store.').argument('<name>');
  return addSettingFlags(command);
}

async function revoke(command: Command, args: string[]): Promise<void> {
  const { flags, operands } = parseArguments<SettingFlags>(command, args);
  const [name = ''] = operands;

  await withTokens(flags, async (tokens) => {
    if (!(await tokens.revoke(name))) {
      throw badInput(
        `No token is named "${name}". "cloudctl token list" shows those of this store.`,
      );
    }
    say(`Revoked the token "${name}".`);
    if ((await tokens.list()).length > 0) return;
    sayWarning(
      'That was the last token. A daemon that starts without CLOUDCTL_TOKEN will make an admin token and show it.',
    );
  });
}

async function withTokens<T>(flags: SettingFlags, use: (tokens: Tokens) => Promise<T>): Promise<T> {
  const { readWorkspace, withStore } = await import('../workspace.ts');
  try {
    return await withStore(await readWorkspace(flags), (backend) => use(new Tokens(backend)));
  } catch (error) {
    throw error instanceof RefusedError ? badInput(error.message) : error;
  }
}
