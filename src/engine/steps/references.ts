/** Giving a machine's facts to those that refer to it, and putting theirs into its settings. */
import { createHash } from 'node:crypto';
import { isSecretName } from '../../base/secrets.ts';
import { stringsIn } from '../../config/keys/secrets.ts';
import type { DeploySettings } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { formatReference, parseText } from '../../config/references/syntax.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Failure } from '../../plan/plan.ts';
import {
  resolveReferences,
  UnresolvedReference,
  type ResolveOptions,
} from '../../plan/references.ts';
import { StepFailure } from '../machine/errors.ts';
import type { SpecContext, DeployContext, StepContext } from './context.ts';
import { withFinalAddress } from './partners.ts';

type Resolve = <Value>(value: Value, as: ResolveOptions['as']) => Value;

/**
 * This must be the last thing that a step does: the facts are stored in the commit that ends it.
 */
export function shareFacts(
  { order, lock, factSheets, spec }: StepContext & { spec?: MachineSpec },
  machine: Machine,
): void {
  if (!order.isReferredTo) return;
  lock.saveAlso(factSheets.put(order.id, withFinalAddress(order, machine), spec));
}

/**
 * Tells whether the machine's instance step has already waited for its addresses, for the machines
 * that refer to it.
 */
export async function hasWaitedInVain({ order, factSheets }: StepContext): Promise<boolean> {
  if (!order.isReferredTo) return false;
  const read = await factSheets.load([order.id]);
  return read(order.id)?.unknownAddresses !== undefined;
}

export type ResolvedCreation =
  | { spec: MachineSpec; request: string; failure?: undefined }
  /** It matters only if the machine turns out not to exist. */
  | { failure: StepFailure; request?: undefined };

/**
 * Returns the spec to ask the cloud for, with its references resolved. `request` differs where the
 * facts do, so that the id of a write is never used again for other text, even by a later run.
 */
export async function resolveCreation(context: SpecContext): Promise<ResolvedCreation> {
  const { spec, order } = context;
  if (!spec.references) return { spec, request: order.wish };
  const { resolve, finish, scope } = await openResolver(context, spec.references.create);
  try {
    const resolved = finish({ settings: resolve(spec.settings, 'text') });
    if (spec.references.create.length === 0) return { spec: resolved, request: order.wish };
    // The stored settings are those without their secrets, of which only the references count.
    const stored = order.spec?.body.settings;
    const text = [stored, ...hiddenReferences(spec.settings, stored)]
      .map((value) => JSON.stringify(resolveReferences(value, scope, { as: 'text' })))
      .join('');
    const digest = createHash('sha256').update(text).digest('base64url').slice(0, 22);
    return { spec: resolved, request: `${order.wish}/${digest}` };
  } catch (error) {
    return { failure: failureFor(error, 'invalid', 'It was not created.') };
  }
}

/** Lists the references in the texts that the stored settings lack. */
function hiddenReferences(settings: unknown, stored: unknown): string[] {
  const open = stringsIn(stored);
  return [...stringsIn(settings)]
    .filter((text) => !open.has(text))
    .flatMap(parseText)
    .flatMap((part) => (typeof part !== 'string' && 'path' in part ? formatReference(part) : []));
}

/** Resolves the references in the driver's settings. `outcome` begins a failure. */
export async function resolveSettings<Given extends SpecContext>(
  context: Given,
  outcome: string,
): Promise<Given> {
  const { spec } = context;
  if (!spec.references) return context;
  const { resolve, finish } = await openResolver(context, spec.references.create);
  try {
    return { ...context, spec: finish({ settings: resolve(spec.settings, 'text') }) };
  } catch (error) {
    throw failureFor(error, 'invalid', outcome);
  }
}

export async function resolveDeploy(context: DeployContext): Promise<DeployContext> {
  const { references } = context.spec;
  if (!references) return context;
  // A script's template sees the driver's keys too.
  const { resolve, finish } = await openResolver(context, [
    ...references.create,
    ...references.deploy,
  ]);
  try {
    const deployment = resolveDeployment(context.deployment, resolve);
    return { ...context, deployment, spec: finish({ deployment }) };
  } catch (error) {
    const outcome = 'It exists, but is not deployed: the same command tries again.';
    throw failureFor(error, 'deploy', outcome);
  }
}

function resolveDeployment(deployment: DeploySettings, resolve: Resolve): DeploySettings {
  const { install, inlineScript, ...access } = deployment;
  const resolved = { ...resolve(access, 'text'), inlineScript: resolve(inlineScript, 'shell') };
  if (!install) return resolved;

  const { script, minion, grains, preflightCommands, ...rest } = install;
  const { args, variables, ...launch } = script;
  return {
    ...resolved,
    install: {
      ...resolve(rest, 'text'),
      minion: resolve(minion, 'data'),
      grains: resolve(grains, 'data'),
      preflightCommands: resolve(preflightCommands, 'shell'),
      script: {
        ...resolve(launch, 'text'),
        args: resolve(args, 'shell'),
        variables: resolve(variables, 'data'),
      },
    },
  };
}

async function openResolver({ spec, lock, factSheets }: SpecContext, names: string[]) {
  const scope = { machines: spec.references?.machines, read: await factSheets.load(names) };
  const provisional = names.filter((name) => scope.read(name)?.isProvisional);
  if (provisional.length > 0) {
    const which =
      provisional.length > 3 ? `${provisional.length} machines` : provisional.join(', ');
    lock.report.warn(`It was given the facts of ${which} from before this run changed them.`);
  }
  const written = new Set(spec.secrets.map(({ value }) => value));
  const secrets = [...spec.secrets, ...names.flatMap((name) => scope.read(name)?.secrets ?? [])];
  // A secret is known by its text, and `https://me:password@${cloudctl:...}` has just changed.
  const mark = (resolved: unknown, text: string) => {
    if (!written.has(text) && !refersToSecret(text)) return resolved;
    for (const value of [resolved].flat()) {
      if (typeof value === 'string') secrets.push({ value });
    }
    return resolved;
  };
  const resolve: Resolve = (value, as) =>
    resolveReferences(value, scope, { as, mark }) as typeof value;

  function finish(changes: Partial<MachineSpec>): MachineSpec {
    const resolved = { ...spec, ...changes, secrets };
    lock.report.useSpec(resolved);
    return resolved;
  }
  return { resolve, finish, scope };
}

/** A label such as `api_token` is hidden on its own machine, so it is wherever it is copied to. */
export function refersToSecret(text: string): boolean {
  return parseText(text).some(
    (part) => typeof part !== 'string' && 'path' in part && part.path.some(isSecretName),
  );
}

function failureFor(error: unknown, kind: Failure['kind'], outcome: string): StepFailure {
  if (!(error instanceof UnresolvedReference)) throw error;
  const { absentMachine } = error;
  if (absentMachine === undefined) {
    return new StepFailure({ kind, message: `${outcome} ${error.message}` });
  }
  const message = `${outcome} It refers to ${absentMachine}, which did not come up in this run.`;
  return new StepFailure({ kind: 'dependency', message });
}
