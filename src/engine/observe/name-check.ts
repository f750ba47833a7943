/** Asks the other providers whether they have the names that a plan is about to create. */
import type { Knowledge } from '../../plan/knowledge.ts';
import { isNewMachine, unlessNameIsTaken } from '../../plan/namesakes.ts';
import type { Action } from '../../plan/plan.ts';
import { accessOf, distinctAccounts, type Clouds } from '../cloud/clouds.ts';
import { addBriefListings } from './survey.ts';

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

  const listings = await addBriefListings(clouds, knowledge.listings, others);
  const accounts = others.flatMap((access) => {
    const listing = listings.get(access.account);
    return listing ? { ...access, listing } : [];
  });
  return {
    actions: actions.map((one) =>
      isNewMachine(one) && creations.has(one) ? unlessNameIsTaken(one, accounts) : one,
    ),
    warnings: accounts.flatMap(({ listing: { problem } }) =>
      problem ? `A new machine's name may be in use at another provider. ${problem}` : [],
    ),
  };
}
