/** Lists the accounts that a run does not use, in such a way that their outage cannot hold it up. */
import { groupByName } from '../../plan/identity.ts';
import type { AccountListing, Knowledge } from '../../plan/knowledge.ts';
import type { Target } from '../../plan/plan.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { listAccount, type AccountMachines } from '../cloud/listing.ts';

type Access = Omit<Target, 'name'>;

const BRIEFLY = { requestMs: 4000, lastTryMs: 500 };
/** For a listing of many calls, or one that is throttled. */
const DEADLINE_MS = 15_000;

/** Adds a listing for each of the accounts that has none yet. */
export async function withBriefListings(
  clouds: Clouds,
  listings: Knowledge['listings'],
  accesses: Access[],
): Promise<Knowledge['listings']> {
  const added = accesses
    .filter(({ account }) => !listings.has(account))
    .map(async (access) => [access.account, await listBriefly(clouds, access)] as const);
  return new Map([...listings, ...(await Promise.all(added))]);
}

async function listBriefly(clouds: Clouds, access: Access): Promise<AccountListing> {
  const problem = `Provider "${access.provider}" did not answer in time.`;
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<AccountMachines>((resolve) => {
    timer = setTimeout(() => resolve({ machines: [], problem }), DEADLINE_MS);
  });
  try {
    const listing = await Promise.race([listAccount(clouds.within(BRIEFLY), access), late]);
    return { ...listing, machines: groupByName(listing.machines) };
  } finally {
    clearTimeout(timer);
  }
}
