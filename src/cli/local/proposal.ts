import { hostname, userInfo } from 'node:os';
import type { Selection } from '../../config/model/selection.ts';
import type { Engine } from '../../engine/index.ts';
import { RefusedError } from '../../base/refused.ts';
import { subjectOf } from '../../app/runs/subject.ts';
import { planView } from '../../app/api/plan.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import type { Plan } from '../../plan/plan.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import type { Proposal, Request } from '../service.ts';

/** The run is this very plan, so it can never do more than was shown. */
export async function propose(
  engine: Engine,
  request: Request,
  selection: Selection | undefined,
): Promise<Proposal> {
  const plan = await makePlan(engine, request, selection).catch(explainRefusal);
  if (request.host) refuseTakenId(plan);
  return {
    plan: planView(plan),
    async start() {
      const { id } = await engine.submit(plan, {
        requestedBy: whoAmI(),
        subject: subjectOf(request),
        mapId: selection?.mapId,
        parallel: request.parallel,
        poolSize: engine.configuration.main.poolSize,
      });
      return {
        id,
        finish: (onProgress, onOutput, onPlaybook) =>
          engine.runToEnd(id, {
            onProgress,
            onPlaybook,
            onOutput: request.parallel ? undefined : onOutput,
          }),
        cancel: () => engine.cancel(id),
      };
    },
  };
}

function makePlan(engine: Engine, request: Request, selection?: Selection): Promise<Plan> {
  const { action, names, profile, releaseAddresses, maxDestroy } = request;
  if (action === 'adopt' && selection) return engine.planAdopt(selection, request);
  if (action === 'create' && selection) return engine.planCreate(selection, request);
  const doomed = selection ?? { names, profile };
  return engine.planDestroy(doomed, { releaseAddresses, maxDestroy });
}

/** `-b` must not pass one host off as another. The address of a failed one may be corrected. */
function refuseTakenId({ actions }: Plan): void {
  for (const action of actions) {
    if (action.kind !== 'keep' && action.kind !== 'create') continue;
    const { found, spec } = action;
    const host = spec.deployment?.host ?? spec.name;
    if (!found || awaitsDeploy(found, spec) || found.publicIps.includes(host)) continue;
    throw badInput(
      `The id ${spec.name} is recorded for ${found.publicIps.join(', ')}, so ${host} was not deployed. ` +
        `Give it another id, or destroy ${spec.name} first.`,
    );
  }
}

export function explainRefusal(error: unknown): never {
  if (!(error instanceof RefusedError)) throw error;
  throw new Exit(error.blame === 'request' ? EXIT.badInput : EXIT.failed, error.message);
}

export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run under a user id that has no name.
    return `${process.getuid?.() ?? 'unknown'}@${hostname()}`;
  }
}
