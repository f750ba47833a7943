/** The listings that need only the files. */
import { byDriver } from '../../../app/api/salt-results.ts';
import { EXIT } from '../../exit.ts';
import type { Invocation } from '../invocation.ts';
import { providersListed } from '../providers.ts';

export async function listProviders({ service, output }: Invocation): Promise<number> {
  const { providers } = await service.configured();
  await output.result(byDriver(providers.map((owner) => ({ ...owner, value: {} }))));
  return EXIT.done;
}

export async function listProfiles({ service, output }: Invocation, word: string): Promise<number> {
  const { providers, profiles } = await service.configured();
  const chosen = providersListed(word, providers);
  const entries = profiles
    .filter((own) =>
      chosen.some((one) => one.provider === own.provider && one.driver === own.driver),
    )
    .map(({ name, provider, driver }) => [name, { [driver === word ? driver : provider]: {} }]);
  await output.result(Object.fromEntries(entries));
  return EXIT.done;
}
