import { InvalidArgumentError, Option, type Command } from 'commander';
import { RefusedError } from '../../base/refused.ts';
import { ROLES, type Role } from '../../app/scope/caller.ts';
import { hasExpired, Tokens, type TokenInfo, type TokenLimits } from '../../server/auth/tokens.ts';
import { durationMsOf, newCommand, parseArguments } from '../arguments.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, say, sayWarning } from '../streams.ts';
import { addFormatFlag, printJson, printLines, table, type FormatFlags } from '../render/format.ts';
import type { Scope } from '../../base/scope.ts';

const ACTIONS = new Map([
  ['create', { define: defineCreate, run: create }],
  ['list', { define: defineList, run: list }],
  ['revoke', { define: defineRevoke, run: revoke }],
]);

const USAGE = `Usage: cloudctl token create NAME --role ${ROLES.join('|')} [--maps GLOB] [--profiles GLOB] [--expires TIME]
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

interface CreateFlags extends SettingFlags, Scope {
  role: Role;
  /** This is the token's lifetime in milliseconds. */
  expires?: number;
}

function lifetime(text: string): number {
  const ms = durationMsOf(text);
  if (ms !== undefined) return ms;
  throw new InvalidArgumentError('Give a whole number and s, m, h or d, such as 30d.');
}

function globs(text: string, earlier: string[] = []): string[] {
  const given = text.split(',').map((glob) => glob.trim());
  if (given.includes('')) throw new InvalidArgumentError('A glob cannot be empty.');
  return [...earlier, ...given];
}

function mapGlobs(text: string, earlier?: string[]): string[] {
  const given = globs(text, earlier);
  if (given.every((glob) => /^[a-z\d_*?[\]!-]+$/.test(glob))) return given;
  throw new InvalidArgumentError(
    'It matches the id in "# cloudctl-map: ID", which has only lower-case letters, digits, "-" and "_".',
  );
}

function limitsOf({ maps, profiles, expires }: CreateFlags): TokenLimits {
  const scope = { ...(maps && { maps }), ...(profiles && { profiles }) };
  return {
    ...((maps || profiles) && { scope }),
    ...(expires && { expiresAt: new Date(Date.now() + expires).toISOString() }),
  };
}

function defineCreate(command: Command): Command {
  command
    .description('Make a token, and print its secret.')
    .argument('<name>', 'who holds it, as runs will record')
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory())
    .option('--maps <glob>', 'only the machines whose map id matches; may be repeated', mapGlobs)
    .option('--profiles <glob>', 'create only from profiles that match; may be repeated', globs)
    .option('--expires <time>', 'stop working after this long, such as 12h or 30d', lifetime);
  return addSettingFlags(command);
}

async function create(command: Command, args: string[]): Promise<void> {
  const { flags, operands } = parseArguments<CreateFlags>(command, args);
  const [name = ''] = operands;

  await withTokens(flags, async (tokens) => {
    const secret = await tokens.create(name, flags.role, limitsOf(flags));
    if (!(await print(`${secret}\n`).catch(() => false))) {
      await tokens.revoke(name);
      throw new Exit(EXIT.failed, 'The secret could not be printed, so the token was not kept.');
    }
    say(`Made the ${flags.role} token "${name}". Its secret cannot be shown again.`);
    if (flags.profiles && !flags.maps) {
      sayWarning('It has no --maps, so it reaches every machine that exists, of any profile.');
    }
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
      all.map(({ name, role, createdAt, scope, expiresAt }) => ({
        name,
        role,
        created_at: createdAt,
        ...scope,
        expires_at: expiresAt,
      })),
    );
  } else if (all.length === 0) {
    say('There are no tokens.');
  } else {
    const isAnyLimited = all.some(({ scope, expiresAt }) => scope || expiresAt);
    const header = ['NAME', 'ROLE', 'CREATED', ...(isAnyLimited ? LIMIT_COLUMNS : [])];
    const rows = all.map((token) => rowOf(token).slice(0, header.length));
    await printLines(table(header, rows));
  }
}

const LIMIT_COLUMNS = ['MAPS', 'PROFILES', 'EXPIRES'];

function rowOf(token: TokenInfo): string[] {
  const { name, role, createdAt, scope, expiresAt = 'never' } = token;
  const limits = [scope?.maps, scope?.profiles].map((list) => list?.join(',') ?? 'any');
  return [name, role, createdAt, ...limits, hasExpired(token) ? 'expired' : expiresAt];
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
