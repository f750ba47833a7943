/**
 * Answers one call of Salt's modules. It comes as JSON on standard input, so that no name can be
 * taken for a flag and no secret shows among the processes. The answer is one line of JSON.
 */
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { Settings } from '../../../app/api/schemas/common.ts';
import { bindArguments, Flag } from '../../../app/salt-calls/arguments.ts';
import { destruction, meaningOf, type Meaning } from '../../../app/salt-calls/meaning.ts';
import { explainRefusal } from '../../diagnostics.ts';
import { badInput, EXIT, exitCodeFor } from '../../exit.ts';
import { listeningToLog } from '../../log.ts';
import type { Result } from '../../render/outputters/outputter.ts';
import type { SaltFlags } from '../../salt/flags.ts';
import type { Invocation } from '../../salt/invocation.ts';
import { startLogging } from '../../salt/log-file.ts';
import { runAction } from '../../salt/modes/action.ts';
import { runFunction, showCatalogue } from '../../salt/modes/provider.ts';
import { query } from '../../salt/modes/query.ts';
import { serviceFor } from '../../service.ts';
import { print } from '../../streams.ts';
import { readForService } from '../../workspace.ts';
import { Answer } from './answer.ts';
import type { ModuleFlags } from './command.ts';
import { answerRun, type Manner } from './run.ts';

/** Modules of an earlier release may still call, so a field may be added but none changed. */
const Call = z.object({
  fun: z.string(),
  /** These have the runner's names. */
  kwarg: Settings,
  test: z.boolean().default(false),
  is_state: z.boolean().default(false),
});

const Options = z.object({
  script_args: z.string().optional(),
  keep_tmp: Flag.optional(),
  location: z.string().min(1).optional(),
  show_deploy_args: Flag.optional(),
});
const OPTIONS = Object.keys(Options.shape);
const ALLOWED_IN_OPTS = ['parallel', 'deploy', 'hard', ...OPTIONS];
/** The further arguments of these functions are options of the run, as those in `opts` are. */
const WITH_OPTIONS = ['cloud.profile', 'cloud.map_run'];
/** Salt's drivers, and ours, give these names to what changes nothing. */
const READING = /^(show|list|avail)_/;

export async function main(flags: ModuleFlags): Promise<number> {
  const answer = new Answer();
  const status = await listeningToLog(
    (level, message) => answer.hear(level, message),
    () => carryOut(flags, answer).catch(explainRefusal).catch(exitCodeFor),
  );
  await print(`${JSON.stringify(answer.finish(status))}\n`);
  return status;
}

async function carryOut({ configDir }: ModuleFlags, output: Answer): Promise<number> {
  const { fun, kwarg, test: isTest, is_state: isState } = await readCall();
  const { named, options } = partOptions(fun, kwarg);
  const meaning = meaningOf({ fun, positional: [], named });

  const flags: SaltFlags = { configDir, deploy: true, playbooks: true, colour: false };
  const configuration = await readForService(flags);
  startLogging(flags, configuration.main.reporting, () => configuration.listSecrets());
  const { show_deploy_args, ...keys } = options;
  const invocation: Invocation = {
    service: await serviceFor(flags, configuration),
    configuration,
    flags,
    names: [],
    // As in Salt, the main file's "parallel" is for the command line alone.
    common: { parallel: false, keys, show_deploy_args },
    // An Answer declines every question, and keeps it as the result.
    assumeYes: !isTest,
    output,
  };
  return dispatch(invocation, meaning, { isTest, isState, answer: output });
}

async function readCall(): Promise<z.output<typeof Call>> {
  try {
    if (!process.stdin.isTTY) return Call.parse(JSON.parse(await text(process.stdin)));
  } catch {
    // The parser's message would quote the input, which may hold a secret.
  }
  throw badInput("Only Salt's modules call this. To install them: cloudctl salt-modules install");
}

/** Parts the options that only Salt's modules take from the arguments that our salt-api takes too. */
function partOptions(fun: string, { opts, ...given }: Record<string, unknown>) {
  const ofOpts = Settings.safeParse(opts ?? {}).data;
  if (!ofOpts) throw badInput(`${fun}: "opts" must be a mapping.`);
  const unknown = Object.keys(ofOpts).find((key) => !ALLOWED_IN_OPTS.includes(key));
  if (unknown !== undefined) {
    throw badInput(
      `${fun}: "opts" cannot set "${unknown}", only ${ALLOWED_IN_OPTS.join(', ')}. ` +
        "Set it in the main cloud file, or among the machine's own keys.",
    );
  }

  const named: Record<string, unknown> = {};
  const options: Record<string, unknown> = {};
  const takesOptions = WITH_OPTIONS.includes(fun);
  for (const [key, value] of Object.entries(ofOpts)) {
    (OPTIONS.includes(key) ? options : named)[key] = value;
  }
  for (const [key, value] of Object.entries(given)) {
    (takesOptions && OPTIONS.includes(key) ? options : named)[key] = value;
  }
  return { named, options: bindArguments({ fun, positional: [], named: options }, Options) };
}

async function dispatch(invocation: Invocation, meaning: Meaning, manner: Manner): Promise<number> {
  switch (meaning.kind) {
    case 'run':
      return answerRun(invocation, meaning, manner);
    case 'query': {
      const { form } = meaning;
      const flags = { ...invocation.flags, query: form === 'short', fullQuery: form === 'full' };
      return query({ ...invocation, flags });
    }
    case 'catalogue':
      return showCatalogue(invocation, meaning.provider, meaning.catalogue);
    case 'function': {
      const { name, provider } = meaning;
      if (!manner.isTest || READING.test(name)) return runFunction(invocation, provider, meaning);
      const result: Result = { Message: `${name} would be called on ${provider}.` };
      await invocation.output.result(result);
      return EXIT.done;
    }
    default: {
      const { name, names, args } = meaning;
      if (name === 'destroy' && Object.keys(args).length === 0) {
        return answerRun(invocation, destruction(names), { ...manner, isAction: true });
      }
      const assumeYes = invocation.assumeYes || READING.test(name);
      // States and templates ask show_instance whether a machine exists.
      const mayBeAbsent = name === 'show_instance';
      return runAction({ ...invocation, assumeYes }, names, { name, args }, { mayBeAbsent });
    }
  }
}
