/** Calls on a provider rather than on a machine. */
import type { CatalogueKind } from '../../../drivers/contract/functions.ts';
import { byDriver } from '../../../app/api/salt-results.ts';
import type { DriverCall } from '../../service.ts';
import { badInput } from '../../exit.ts';
import type { Invocation } from '../invocation.ts';
import { statusOf, tellOutcome } from '../outcomes.ts';
import { providersListed, providersNamed } from '../providers.ts';

export async function runFunction(
  { service, output }: Invocation,
  word: string,
  call: DriverCall,
): Promise<number> {
  const owners = providersNamed(word, (await service.configured()).providers);
  const [owner] = owners;
  if (!owner || owners.length > 1) {
    const choices = owners.map(({ provider, driver }) => `${provider}:${driver}`).join(' or ');
    throw badInput(`"${word}" could be ${choices}. Name one of them.`);
  }
  const calls = await service.calls();
  const outcome = await calls.callFunction(owner, call);
  await output.result(byDriver([{ ...owner, value: tellOutcome(call.name, outcome) }]));
  return statusOf([outcome]);
}

export async function showCatalogue(
  { service, output }: Invocation,
  word: string,
  kind: CatalogueKind,
): Promise<number> {
  const owners = providersListed(word, (await service.configured()).providers);
  const calls = await service.calls();
  const outcomes = await calls.catalogues(owners, kind);
  const entries = outcomes.map((one) => ({ ...one, value: tellOutcome(one.provider, one) }));
  await output.result(byDriver(entries));
  return statusOf(outcomes);
}
