import type { Machine } from '../../../drivers/contract/driver.ts';
import { awaitsDeploy } from '../../../plan/create.ts';
import { incarnationOf } from '../../../plan/identity.ts';
import { Deployer } from './deployer.ts';
import { rememberLogin } from './revisit.ts';
import { awaitAddresses, warnOfUnknownAddresses } from '../await-addresses.ts';
import { carryOutWithRetries } from '../../machine/intents.ts';
import { checkCredential, checkStillWanted, type DeployJob } from '../job.ts';
import { finishReplacement } from '../kept.ts';
import { hasWaitedInVain, resolveDeploy } from '../references.ts';
import { locateMachine } from '../../machine/settle.ts';
import { StepFailure } from '../../machine/stops.ts';

/** Sees to it that a pending machine is deployed, once, however many runs want that. */
export async function deployPending(job: DeployJob): Promise<void> {
  const { custody, spec } = job;
  const { record, report } = custody;
  const machine = await findAgain(job);

  if (!awaitsDeploy(machine, spec)) {
    // Either this step died just after it took the mark off, or another run was quicker.
    await finishReplacement(job, machine);
    const wasDeployedHere = report.progress.deploy?.isInstalled !== undefined;
    return wasDeployedHere ? report.created(machine) : report.existing(machine);
  }
  if (record.deployed !== incarnationOf(machine)) {
    await checkStillWanted(job);
    const resolved = await resolveDeploy(job);
    const booted = (await hasWaitedInVain(job)) ? machine : await awaitAddresses(job, machine);
    await deploy(resolved, booted);
  }

  await carryOutWithRetries(custody, {
    holder: {},
    purpose: 'mark',
    request: 'deployed',
    location: machine.location,
    beforeNewRequest: () => undefined,
    attempt: (write) => custody.driver.deploys.markDeployed(machine, job.deployment, write),
  });
  report.deploy({ isInstalled: job.deployment.install !== undefined });
  const marked = await locateMachine(custody, [machine.location]);
  if (!marked || incarnationOf(marked) !== incarnationOf(machine)) throw replaced();
  record.deployed = undefined;
  await finishReplacement(job, marked);
  warnOfUnknownAddresses(job, marked);
  report.created({ ...marked, ...imageOf(job, marked) });
}

async function findAgain(job: DeployJob): Promise<Machine> {
  const { custody } = job;
  checkCredential(job);
  const expected = custody.report.progress.deploy?.machine;
  const machine = await locateMachine(custody, [expected?.location]);
  if (machine && incarnationOf(machine) === expected?.id) return machine;
  await checkStillWanted(job);
  throw replaced();
}

async function deploy(job: DeployJob, machine: Machine): Promise<void> {
  const { custody, kit } = job;
  const { record, report } = custody;
  await checkStillWanted(job);
  if (machine.state !== 'running') {
    const message = `It has not been deployed, and it is ${machine.state}. Start it, and run the same command again.`;
    throw new StepFailure({ kind: 'deploy', message });
  }

  const incarnation = incarnationOf(machine);
  const isRepeat = !report.progress.deploy?.isFresh || record.hostKey?.machine === incarnation;
  const tools = await kit.open();
  if (custody.driver.shell) rememberLogin(job, tools.clouds);
  report.working('deploying');
  report.deploy({ isFresh: false });
  await custody.save();
  await new Deployer(job, tools, machine).run(isRepeat);

  // Should the mark not come off, the next run need not install everything again.
  if (job.deployment.install) record.deployed = incarnation;
  await custody.save();
}

/** Only the step that creates a machine learns its image. */
function imageOf({ custody }: DeployJob, { extra }: Machine): Pick<Machine, 'image' | 'extra'> {
  const image = custody.report.progress.deploy?.machine?.image ?? null;
  return { image, extra: 'image' in extra ? { ...extra, image } : extra };
}

function replaced(): StepFailure {
  const message = 'Someone deleted or replaced it before its deploy had finished.';
  return new StepFailure({ kind: 'conflict', message });
}
