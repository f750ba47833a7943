import {
  buildInventory,
  type InventoryResult,
  type InventorySource,
} from '../../ansible/inventory/build.ts';
import { hasErrors, type Diagnostic } from '../../base/diagnostic.ts';
import type { HostSettings } from '../../config/inventory/profile.ts';
import type { SshRoute } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { isAmong } from '../../plan/targets.ts';
import { DeployError } from '../../ssh/error.ts';
import { accessOf, distinctAccounts, listAccount, type Clouds } from '../cloud/clouds.ts';
import { addressOf } from '../deploy/reach.ts';
import { Redactor } from '../machine/redactor.ts';
import { isUntried } from './untried.ts';

export type InventoryRequest = Pick<InventorySource, 'specs' | 'hidesMetadata' | 'keepsSecrets'>;

/** Lists each account that is needed once, and afresh. */
export async function takeInventory(
  clouds: Clouds,
  request: InventoryRequest,
): Promise<InventoryResult> {
  const { configuration } = clouds;
  const faults = configuration.checkInventory(request.specs ?? []);
  if (hasErrors(faults)) return { errors: faults, blame: 'files' };

  clouds.cover(request.specs ?? []);
  const needsAddresses = request.specs
    ? isAmong(request.specs.map(({ name }) => name))
    : () => true;
  const asked = await Promise.all(
    accountsOf(clouds, request.specs).map(async (access) => ({
      provider: { alias: access.provider, driver: access.driver, account: access.account },
      ...(await listAccount(clouds, access, { images: true, needsAddresses })),
    })),
  );

  const listings: typeof asked = [];
  const passedOver: string[] = [];
  for (const listing of asked) {
    const { problem, machines, provider } = listing;
    const mayPass = problem && machines.length === 0 && !request.specs;
    if (
      mayPass &&
      (await isUntried(configuration, (await clouds.backendAtHand())?.store, provider.account))
    )
      passedOver.push(problem);
    else listings.push(listing);
  }

  const specs = new Map(request.specs?.map((spec) => [spec.name, spec]));
  const profiles = new Map<string, HostSettings | undefined>();
  const profileErrors: Diagnostic[] = [];
  const result = buildInventory({
    ...request,
    listings,
    rules: configuration.main.inventory,
    secrets: configuration.listSecrets(),
    redact: (machine) => new Redactor(configuration, specs.get(machine.name)).machine(machine),
    addressOf: knownAddressOf,
    memoryOf: ({ target, machine }) =>
      clouds.definitionOf(target.driver).dialect.memoryOf?.(machine.size),
    settingsOf(profile) {
      if (!profiles.has(profile)) {
        const { settings, diagnostics = [] } = configuration.describeHosts(profile) ?? {};
        profiles.set(profile, settings);
        profileErrors.push(...diagnostics.filter(({ severity }) => severity === 'error'));
      }
      return profiles.get(profile);
    },
  });
  if (profileErrors.length > 0) return { errors: profileErrors, blame: 'files' };
  result.inventory?.warnings.unshift(...passedOver);
  if (clouds.isEmulated) result.inventory?.warnings.unshift(EMULATION_WARNING);
  return result;
}

const EMULATION_WARNING = 'These hosts are from the emulator. Do not connect to their addresses.';

function accountsOf({ configuration }: Clouds, specs: MachineSpec[] | undefined) {
  if (!specs) return distinctAccounts(configuration.providers).map(accessOf);
  const accesses = specs.map(({ provider, driver, account }) => ({ provider, driver, account }));
  return [...new Map(accesses.toReversed().map((one) => [one.account, one])).values()];
}

function knownAddressOf(machine: Machine, route: SshRoute): string | undefined {
  try {
    return addressOf(machine, route.interface, route.family);
  } catch (error) {
    if (error instanceof DeployError) return undefined;
    throw error;
  }
}
