/** Carries out the modes that are about a provider and not a machine: `-f` and the `--list-*` flags. */
import type { CatalogueKind } from '../../../drivers/contract/functions.ts';
import { byDriver } from '../../../app/api/salt-results.ts';
import { onlyProviderNamed, providersNamed } from '../../../app/providers.ts';
import type { DriverCall } from '../../service.ts';
import { badInput, EXIT } from '../../exit.ts';
import type { Invocation } from '../invocation.ts';
import { statusOf, tellOutcome } from '../output.ts';

export async function runFunction(
  { service, flags, output }: Invocation,
  word: string,
  call: DriverCall,
): Promise<number> {
  const { providers } = await service.configured();
  const owner = onlyProviderNamed(providers, word, badInput);
  const calls = await service.calls();
  const { withFileTexts } = await import('../../file-arguments.ts');
  const complete = await withFileTexts(owner.driver, call);
  const outcome = await calls.callFunction(owner, complete, flags.location);
  await output.result(byDriver([{ ...owner, value: tellOutcome(call.name, outcome) }]));
  return statusOf([outcome]);
}

export async function showCatalogue(
  { service, flags, output }: Invocation,
  word: string,
  kind: CatalogueKind,
): Promise<number> {
  const owners = providersNamed((await service.configured()).providers, word, 'always');
  const calls = await service.calls();
  const outcomes = await calls.catalogues(owners, kind, flags.location);
  const entries = outcomes.map((one) => ({ ...one, value: tellOutcome(one.provider, one) }));
  await output.result(byDriver(entries));
  return statusOf(outcomes);
}

export async function listProviders({ service, output }: Invocation): Promise<number> {
  const { providers } = await service.configured();
  await output.result(byDriver(providers.map((owner) => ({ ...owner, value: {} }))));
  return EXIT.done;
}

export async function listProfiles({ service, output }: Invocation, word: string): Promise<number> {
  const { providers, profiles } = await service.configured();
  const chosen = providersNamed(providers, word, 'always');
  const entries = profiles
    .filter((own) =>
      chosen.some((one) => one.provider === own.provider && one.driver === own.driver),
    )
    .map(({ name, provider, driver }) => [name, { [driver === word ? driver : provider]: {} }]);
  await output.result(Object.fromEntries(entries));
  return EXIT.done;
}
