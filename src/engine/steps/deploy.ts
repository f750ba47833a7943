import type { Machine } from '../../drivers/contract/driver.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { Deployer } from '../deploy/deployer.ts';
import { rememberLogin } from '../deploy/logins.ts';
import { markMinion } from '../deploy/minion-mark.ts';
import { StepFailure } from '../machine/errors.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import { locateMachine } from '../machine/settle.ts';
import {
  checkCredential,
  checkStillWanted,
  type SpecContext,
  type DeployContext,
  type StepResult,
} from './context.ts';
import { awaitAddresses, warnOfUnknownAddresses } from './finish.ts';
import { leaveToReady } from './ready.ts';
import { hasWaitedInVain, resolveDeploy } from './references.ts';

/** Deploys a machine that is marked as pending. That happens once, however many runs want that. */
export async function deployPending(given: SpecContext): Promise<StepResult> {
  const { deployment } = given.spec;
  if (!deployment) throw new Error('The run holds nothing to deploy.');
  const context = { ...given, deployment };
  const { lock, spec } = context;
  const { record, report } = lock;
  const machine = await findAgain(context);

  if (!awaitsDeploy(machine, spec)) {
    // Either this step died just after it took the mark off, or another run was quicker.
    await leaveToReady(context, machine);
    const wasDeployedHere = report.progress.deploy?.isInstalled !== undefined;
    return { status: wasDeployedHere ? 'created' : 'existing', machine };
  }
  if (record.deployed !== incarnationOf(machine)) {
    await checkStillWanted(context);
    const resolved = await resolveDeploy(context);
    const booted = (await hasWaitedInVain(context))
      ? machine
      : await awaitAddresses(context, machine);
    await deploy(resolved, booted);
  }

  const { installed } = record;
  if (installed?.machine === incarnationOf(machine)) {
    await markMinion(lock, machine, installed.minion);
  }
  await carryOutWithRetries(lock, {
    what: 'mark deployed',
    holder: {},
    purpose: 'mark',
    request: 'deployed',
    location: machine.location,
    beforeNewRequest: () => undefined,
    attempt: (write) => lock.driver.deploys.markDeployed(machine, context.deployment, write),
  });
  report.deploy({ isInstalled: context.deployment.install !== undefined });
  const marked = await locateMachine(lock, [machine.location]);
  if (!marked || incarnationOf(marked) !== incarnationOf(machine)) throw replaced();
  record.deployed = undefined;
  record.installed = undefined;
  await leaveToReady(context, marked);
  warnOfUnknownAddresses(context, marked);
  return { status: 'created', machine: { ...marked, ...imageOf(context, marked) } };
}

async function findAgain(context: DeployContext): Promise<Machine> {
  const { lock } = context;
  checkCredential(context);
  const expected = lock.report.progress.deploy?.machine;
  const machine = await locateMachine(lock, [expected?.location]);
  if (machine && incarnationOf(machine) === expected?.id) return machine;
  await checkStillWanted(context);
  throw replaced();
}

async function deploy(context: DeployContext, machine: Machine): Promise<void> {
  const { lock, kit } = context;
  const { record, report } = lock;
  await checkStillWanted(context);
  if (machine.state !== 'running') {
    const message = `It has not been deployed, and it is ${machine.state}. Start it, and run the same command again.`;
    throw new StepFailure({ kind: 'deploy', message });
  }

  const incarnation = incarnationOf(machine);
  const isRepeat = !report.progress.deploy?.isFresh || record.hostKey?.machine === incarnation;
  const tools = await kit.open();
  rememberLogin(context, tools.clouds, machine);
  report.working('deploying');
  report.deploy({ isFresh: false });
  await lock.save();
  await new Deployer(context, tools, machine).run(isRepeat);

  // Should the mark not come off, the next run need not install everything again.
  if (context.deployment.install) record.deployed = incarnation;
  await lock.save();
}

/** Only the step that creates a machine learns its image. */
function imageOf({ lock }: DeployContext, { extra }: Machine): Pick<Machine, 'image' | 'extra'> {
  const image = lock.report.progress.deploy?.machine?.image ?? null;
  return { image, extra: 'image' in extra ? { ...extra, image } : extra };
}

function replaced(): StepFailure {
  const message = 'Someone deleted or replaced it before its deploy had finished.';
  return new StepFailure({ kind: 'conflict', message });
}
