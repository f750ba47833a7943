import type { AddressNeed, MachineSpec } from '../../config/spec.ts';
import type { Driver } from '../../drivers/driver.ts';
import type { QuotaAmount } from '../../drivers/errors.ts';
import { describeShortfall, shortfalls } from '../../plan/quota.ts';
import type { Clouds } from '../clouds/clouds.ts';
import { Alarm } from '../waiting.ts';

/** The check only warns, so it may not hold a run up for long. */
const PATIENCE_MS = 5000;

/**
 * Warnings of the quotas that creating these machines would exceed. On the way it fills the run's
 * lookups, so that workers need not make them.
 */
export async function checkQuotas(clouds: Clouds, specs: MachineSpec[]): Promise<string[]> {
  const byAccount = new Map<string, MachineSpec[]>();
  for (const spec of specs) {
    const group = byAccount.get(spec.account) ?? [];
    group.push(spec);
    byAccount.set(spec.account, group);
  }

  const warnings: string[] = [];
  const alarm = new Alarm();
  const checks = [...byAccount.values()].map(async (group) => {
    warnings.push(...(await checkAccount(clouds, group)));
  });
  // Whatever cannot be looked up here fails its machine later, with the cause.
  void Promise.allSettled(checks).then(() => alarm.ring());
  await alarm.wait(PATIENCE_MS);
  return [...warnings];
}

async function checkAccount(clouds: Clouds, specs: MachineSpec[]): Promise<string[]> {
  const [first] = specs;
  const driver = first && (await clouds.driverFor(first));
  if (!first || !driver?.quotas) return [];
  const { quotas } = driver;

  const locations = new Set(specs.flatMap(({ locations }) => locations.slice(0, 1)));
  const scopes = new Set([...locations].flatMap((location) => quotas.scopesOf(location)));
  const perScope = [...scopes].map((scope) => quotas.read(scope).catch(() => []));
  const perMachine = specs.map((spec) =>
    quotas.demandOf(spec, spec.locations[0] ?? '').catch(() => []),
  );
  const demands = (await Promise.all(perMachine)).flat();
  const named = specs.flatMap(({ addresses }) => addresses.filter(({ name }) => name));
  const demandOf = (needs: AddressNeed[]): QuotaAmount[] => [
    ...demands,
    ...needs.map((need) => quotas.demandOfAddress(need)),
  ];

  const limits = (await Promise.all(perScope)).flat();

  // Which addresses exist already is worth asking only if reserving them all would not fit.
  if (shortfalls(demandOf(named), limits).length === 0) return [];
  const exceeded = shortfalls(demandOf(await unreserved(driver, named)), limits);
  return exceeded.map((shortfall) => describeShortfall(first.provider, shortfall));
}

async function unreserved({ resources }: Driver, needs: AddressNeed[]): Promise<AddressNeed[]> {
  const found = await Promise.all(
    needs.map(async ({ region, name = '' }) =>
      resources?.find({ kind: 'address', scope: region, name }, { likelyAbsent: true }),
    ),
  );
  return needs.filter((_, index) => !found[index]);
}
