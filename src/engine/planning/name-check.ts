/** Asks the other providers whether they have the names that a plan is about to create. */
import { groupByName } from '../../plan/identity.ts';
import type { AccountListing, Knowledge } from '../../plan/knowledge.ts';
import { isNewMachine, unlessNameIsTaken } from '../../plan/namesakes.ts';
import type { Action, Target } from '../../plan/plan.ts';
import { accessOf, distinctAccounts, type Clouds } from '../clouds/clouds.ts';
import { listAccount } from '../clouds/listing.ts';

/** A provider that the run does not use must not hold it up. */
const BRIEFLY = { requestMs: 4000, lastTryMs: 500 };
/** For a listing of many calls, or one that is throttled. */
const DEADLINE_MS = 15_000;

export async function checkNames(clouds: Clouds, actions: Action[], knowledge: Knowledge) {
  const { providers } = clouds.configuration;
  // A host that `-b` deploys has no provider, and may well be a machine of one.
  const creations = new Set(
    actions
      .filter(isNewMachine)
      .filter(({ target }) => providers.some(({ alias }) => alias === target.provider)),
  );
  const creating = new Set([...creations].map(({ target }) => target.account));
  const others = distinctAccounts(providers)
    .map(accessOf)
    .filter(({ account }) => [...creating].some((own) => own !== account));

  const accounts = await Promise.all(
    others.map(async (access) => ({
      ...access,
      listing: knowledge.listings.get(access.account) ?? (await listBriefly(clouds, access)),
    })),
  );
  return {
    actions: actions.map((one) =>
      isNewMachine(one) && creations.has(one) ? unlessNameIsTaken(one, accounts) : one,
    ),
    warnings: accounts.flatMap(({ listing: { problem } }) =>
      problem ? `A new machine's name may be in use at another provider. ${problem}` : [],
    ),
  };
}

async function listBriefly(clouds: Clouds, access: Omit<Target, 'name'>): Promise<AccountListing> {
  const problem = `Provider "${access.provider}" did not answer in time.`;
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<{ machines: []; problem: string }>((resolve) => {
    timer = setTimeout(resolve, DEADLINE_MS, { machines: [], problem });
  });
  try {
    const listing = await Promise.race([listAccount(clouds.within(BRIEFLY), access), late]);
    return { ...listing, machines: groupByName(listing.machines) };
  } finally {
    clearTimeout(timer);
  }
}
