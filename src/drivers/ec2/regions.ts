/** Decides which regions a listing covers. EC2 has no call that lists across them. */
import { DriverError, isFailure } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { codeOf } from './api/failures.ts';
import { filtersOf } from './api/filters.ts';
import type { RegionApi } from './api/region.ts';
import type { Instance } from './api/sdk.ts';
import { LIVE_STATES, regionOf } from './machine.ts';
import { MARKS } from './tags/marks.ts';

export interface Found<Item> {
  items: Item[];
  /** These regions failed, so what they hold is unknown. */
  unreachable: string[];
}

/**
 * Lists every instance in the regions that the files name, and cloudctl's own in the others. So an
 * edited region makes no twin, and a hard map leaves the rest of the account alone.
 */
export function listInstances(api: Ec2Api): Promise<Found<Instance>> {
  return acrossRegions(api, (region, isNamed) =>
    region.list('DescribeInstances', {
      Filters: filtersOf({
        'instance-state-name': LIVE_STATES,
        ...(!isNamed && { 'tag-key': MARKS.managed }),
      }),
    }),
  );
}

/**
 * Calls `list` for each region that the files name, and for the account's other enabled ones, where
 * it should ask only for what bears cloudctl's marks. One of those that denies us is skipped.
 * Rejects if no named region answers.
 */
export async function acrossRegions<Item>(
  api: Ec2Api,
  list: (region: RegionApi, isNamed: boolean) => Promise<Item[]>,
): Promise<Found<Item>> {
  const { named, others } = await regionsOf(api);
  const outcomes = await Promise.all(
    [...named, ...others].map(async (name) => {
      const isNamed = named.includes(name);
      try {
        return { items: await withAnyAlias(api, name, (region) => list(region, isNamed)) };
      } catch (error) {
        if (!(error instanceof DriverError)) throw error;
        if (!isNamed && isFailure(error, 'denied', 'credential')) return { items: [] };
        const code = codeOf(error);
        return { items: [], error, gap: code ? `${name} (${code})` : name };
      }
    }),
  );
  const errors = outcomes.slice(0, named.length).flatMap(({ error }) => error ?? []);
  if (errors[0] && errors.length === named.length) throw errors[0];
  return {
    items: outcomes.flatMap(({ items }) => items),
    unreachable: outcomes.flatMap(({ gap }) => gap ?? []),
  };
}

/** Each alias may have a key that is good for its own region alone. */
async function withAnyAlias<T>(api: Ec2Api, name: string, read: (region: RegionApi) => Promise<T>) {
  try {
    return await read(api.in(name));
  } catch (error) {
    const other = isFailure(error, 'denied') && api.ofAliasIn(name);
    if (!other) throw error;
    return read(other.in(name));
  }
}

async function regionsOf(api: Ec2Api): Promise<{ named: string[]; others: string[] }> {
  const own = api.connection.region;
  if (api.connection.privateCloud && !api.host.rehearsal) return { named: [own], others: [] };
  const written = new Set([own, ...(api.host.locations?.() ?? []).map(regionOf)]);
  const all = await api.host.once('regions', () => describeRegions(api.in(own)));
  if (all.length === 0) return { named: [...written], others: [] };
  return {
    // A misspelt region holds nothing, and must not make the whole account unknown.
    named: [...written].filter((one) => one === own || all.some(({ name }) => name === one)),
    others: all.flatMap(({ name, isEnabled }) => (isEnabled && !written.has(name) ? name : [])),
  };
}

/** Gives none to a credential that may not ask, which confines it to the named regions. */
async function describeRegions(region: RegionApi) {
  try {
    const regions = await region.list('DescribeRegions', { AllRegions: true });
    return regions.map(({ RegionName: name = '', OptInStatus }) => ({
      name,
      isEnabled: OptInStatus !== 'not-opted-in',
    }));
  } catch (error) {
    if (isFailure(error, 'denied')) return [];
    throw error;
  }
}
