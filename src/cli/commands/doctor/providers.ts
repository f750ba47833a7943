import { timeoutsOf } from '../../../drivers/kit/timeouts.ts';
import type { Configuration } from '../../../config/configuration.ts';
import type { MachineSpec, Provider } from '../../../config/model/spec.ts';
import type { AccessReport } from '../../../drivers/contract/driver.ts';
import type { DriverHost } from '../../../drivers/contract/host.ts';
import { DriverError, isFailure } from '../../../drivers/contract/errors.ts';
import { driversOf } from '../../../drivers/plugins/load.ts';
import { describeError } from '../../exit.ts';
import { checkBalancers } from './balancers.ts';
import { checkKeyMode } from './files.ts';
import { type DoctorFinding, findingsOf } from './finding.ts';
import { checkLogins } from './logins.ts';

const found = findingsOf('provider');

export interface ProviderCheck {
  findings: DoctorFinding[];
  /** It is true if the account holds a machine that cloudctl made. */
  hasManagedMachines: boolean;
}

/** `specs` tell where the provider's machines would stand. */
export async function checkProvider(
  configuration: Configuration,
  provider: Provider,
  specs: MachineSpec[],
): Promise<ProviderCheck> {
  const { alias } = provider;
  const definition = driversOf(configuration).find(
    ({ dialect }) => dialect.driver === provider.driver,
  );
  if (!definition) {
    const skipped = found.skipped(`${alias}: its plugin cannot be used.`);
    return { findings: [skipped], hasManagedMachines: false };
  }
  let keyFindings: DoctorFinding[] = [];
  try {
    keyFindings = (definition.keyFilesOf?.(provider) ?? []).flatMap((path) =>
      checkKeyMode(`The key of provider "${alias}"`, path),
    );
    const driver = definition.hasNoCloud
      ? undefined
      : await definition.open(provider, readOnlyHost(configuration));
    const asked = provider.identity && (await driver?.identifyAccount?.());
    const identified = { ...provider, account: asked ?? provider.account };
    const own = specs.filter((spec) => spec.provider === alias);
    const report = await driver?.checkAccess?.(own[0]?.locations[0], own);
    const balancing = driver?.balancers ? await checkBalancers(driver.balancers, own) : [];
    const logins = driver ? await checkLogins(driver.deploys, own) : [];
    return {
      findings: [...describeAccess(identified, report), ...balancing, ...logins, ...keyFindings],
      hasManagedMachines: report?.hasManagedMachines ?? false,
    };
  } catch (error) {
    const remedy = remedyFor(error, provider);
    const failure = found.failed(
      `${alias}: ${describeError(error).replace(` ${remedy}`, '')}`,
      remedy,
    );
    return { findings: [failure, ...keyFindings], hasManagedMachines: false };
  }
}

/** Tries each read once, so that a dead endpoint shows at once, and lets no write out. */
function readOnlyHost({ main }: Configuration): DriverHost {
  const { requestMs, operationMs } = timeoutsOf(main);
  return {
    read: (_call, send) => send(),
    write: ({ method }) => Promise.reject(new Error(`A check may not call ${method}.`)),
    once: (_key, load) => load(),
    limit: (_key, _size, work) => work(),
    requestTimeoutMs: requestMs,
    operationTimeoutMs: operationMs,
  };
}

function describeAccess({ alias, account }: Provider, report?: AccessReport): DoctorFinding[] {
  if (!report) return [found.skipped(`${alias}: its driver has no account to check.`)];
  const { granted, denied, unchecked } = report;
  const findings = denied.map(({ permission, neededTo, remedy, isOptional }) =>
    (isOptional ? found.warning : found.failed)(
      `${alias}: the credential lacks ${permission}, which is needed to ${neededTo}.`,
      remedy,
    ),
  );
  if (granted.length > 0) {
    findings.unshift(found.ok(`${alias}: logged in to ${account}, with ${granted.join(', ')}.`));
  }
  return [...findings, found.skipped(`${alias}: ${unchecked}`)];
}

function remedyFor(error: unknown, { at }: Provider): string {
  if (error instanceof DriverError && error.details.remedy) return error.details.remedy;
  const entry = `the provider at ${at.file}:${at.line}`;
  if (isFailure(error, 'credential')) {
    return `Give ${entry} a current key, token or password. On GCE, make sure too that its project has the API enabled.`;
  }
  if (isFailure(error, 'transient', 'throttled')) {
    return `Check the network, any proxy and the endpoint of ${entry}, then try again.`;
  }
  return `Check the account and the endpoint of ${entry}.`;
}
