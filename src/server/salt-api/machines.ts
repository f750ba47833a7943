import type { Provider } from '../../config/model/spec.ts';
import type { PowerAction } from '../../drivers/contract/driver.ts';
import type { CallArguments } from '../../app/functions/arguments.ts';
import { inDetail, type NodeForm } from '../../app/functions/nodes.ts';
import { accessOf, type Clouds, type SecretSource } from '../../engine/index.ts';
import { callAction, type CallOutcome } from '../../app/functions/functions.ts';
import { listMachines } from '../../app/machines/query.ts';
import {
  byProvider,
  fullNode,
  selectFields,
  shortNode,
  type ProviderEntry,
} from '../../app/api/salt-results.ts';
import { labelsAmong } from '../../plan/identity.ts';
import type { ServerContext } from '../context.ts';
import { problemsView, sightingView, type Sighting } from '../../app/machines/locate.ts';
import { actOnMachine } from '../power.ts';
import { Problem } from '../problem.ts';
import { findAll } from '../targets.ts';
import type { Caller } from '../auth/tokens.ts';

export interface CallContext {
  context: ServerContext;
  caller: Caller;
}

export function isPowerAction(name: string): name is PowerAction {
  return ['start', 'stop', 'reboot'].includes(name);
}

/** salt-cloud lists the leftover names of an action twice. */
export function notFound(missing: string[]) {
  return missing.length > 0 ? { 'Not Actioned/Not Running': missing, 'Not Found': missing } : {};
}

export async function query({ context }: CallContext, form: NodeForm, only?: Provider[]) {
  const clouds = context.engine.openClouds();
  const { main, providers } = clouds.configuration;
  if (form === 'select' && !main.querySelection?.length) {
    throw new Problem(422, `The daemon's main file has no "query.selection".`);
  }
  const listings = await listMachines(clouds, only ?? providers);
  refusePartial(problemsView(listings));

  const nodeOf = (sighting: Sighting) => {
    if (form === 'short') return shortNode(sighting.machine);
    const node = shownNode(sighting, clouds.configuration);
    return form === 'full' ? node : selectFields(node, main.querySelection);
  };
  const entries = listings.map(async ({ provider, machines: listed }) => {
    const machines = form === 'short' ? listed : await inDetail(clouds, accessOf(provider), listed);
    const labelOf = labelsAmong(machines);
    return machines.map((machine) =>
      entryOf(provider, labelOf(machine), nodeOf({ machine, provider, providers: [] })),
    );
  });
  return byProvider((await Promise.all(entries)).flat());
}

/** Acts on one machine after another, as salt-cloud does. */
export async function act(
  asker: CallContext,
  action: string,
  names: string[],
  given: CallArguments,
) {
  const clouds = asker.context.engine.openClouds();
  const { chosen, unmatched } = await findAll(clouds, names);

  const entries: ProviderEntry[] = [];
  for (const sighting of chosen) {
    const value = await actOn(asker, clouds, sighting, action, given);
    entries.push(entryOf(sighting.provider, sighting.machine.name, value));
  }
  return { ...byProvider(entries), ...notFound(unmatched) };
}

async function actOn(
  asker: CallContext,
  clouds: Clouds,
  sighting: Sighting,
  action: string,
  given: CallArguments,
) {
  const { context, caller } = asker;
  const { machine } = sighting;
  const target = { ...accessOf(sighting.provider), name: machine.name };
  if (action === 'show_instance') {
    const [detailed = machine] = await inDetail(clouds, target, [machine]);
    return shownNode({ ...sighting, machine: detailed }, clouds.configuration);
  }

  if (context.stopping.aborted) return { Error: 'The daemon is stopping.' };
  if (isPowerAction(action)) {
    const outcome = await actOnMachine(context, clouds, { action, sighting, caller });
    return 'failure' in outcome ? { Error: outcome.failure.message } : true;
  }
  const calling = callAction(context.engine.backend, clouds, target, machine, action, given);
  return resultOfCall(asker, { machine: machine.name, action }, calling);
}

/** Logs who asked for a function or an action. A drain waits for it. */
export async function resultOfCall(
  { context, caller }: CallContext,
  subject: object,
  calling: Promise<CallOutcome>,
) {
  const outcome = await context.seeThrough(calling);
  const fields = { ...subject, caller: caller.name, warnings: outcome.warnings };
  if ('failure' in outcome) {
    context.log.warn({ ...fields, ...outcome.failure }, 'A call to a driver failed.');
    return { Error: outcome.failure.message };
  }
  context.log.info(fields, 'Called a driver.');
  return outcome.result;
}

/** salt-cloud's shapes cannot say "unknown", and an absent machine must not be claimed. */
function refusePartial(problems: { message: string }[]): void {
  if (problems[0]) throw new Problem(502, problems[0].message, { problems });
}

/** The full node, with the same things hidden as under /v1/machines. */
function shownNode(sighting: Sighting, files: SecretSource) {
  return { ...fullNode(sighting.machine), extra: sightingView(sighting, files).extra };
}

function entryOf({ alias, driver }: Provider, name: string, value: unknown): ProviderEntry {
  return { provider: alias, driver, name, value };
}
