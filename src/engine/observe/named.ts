/** Finds the machines that the words of a destroy mean. */
import type { Configuration } from '../../config/configuration.ts';
import type { DestroyOptions, Provider } from '../../config/model/spec.ts';
import type { DestroyTarget } from '../../plan/destroy.ts';
import { Homes } from '../../plan/homes.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import type { Target } from '../../plan/plan.ts';
import {
  asksProvider,
  describeSkipped,
  MachineFinder,
  parseQuery,
  skippedProviders,
  type Candidate,
  type Query,
  type SkippedProvider,
} from '../../plan/targets.ts';
import { accessOf, distinctAccounts } from '../cloud/clouds.ts';
import { RefusedError } from '../../base/refused.ts';
import { suggest } from '../../base/suggest.ts';

type Located = Candidate & { account: string };

export class NameSearch {
  private readonly providers: Provider[];
  private readonly skipped: SkippedProvider[];
  private readonly homes: Homes;
  private readonly queries: Query[];

  /** With a profile, only its provider is searched. */
  constructor(configuration: Configuration, words: string[], profile?: string) {
    const skipped = skippedProviders(configuration);
    const known = [...configuration.providers.map(accessOf), ...skipped];
    this.providers =
      profile === undefined ? configuration.providers : [providerOf(configuration, profile)];
    this.homes = new Homes(configuration);
    this.skipped = profile === undefined ? skipped : [];
    this.queries = [...new Set(words)].map((word) => parseQuery(word, known));
  }

  /** These are the machines to survey. */
  get targets(): Target[] {
    return this.queries.flatMap((query) => this.targetsOf(query));
  }

  /**
   * Gives for each word the machines that it means, and the places where one of that name may yet
   * be.
   */
  resolve(knowledge: Knowledge, options: DestroyOptions): Map<string, DestroyTarget[]> {
    const finder = new MachineFinder(this.candidatesIn(knowledge));
    const targetsOf = (query: Query): DestroyTarget[] => {
      const asked = { location: query.place, options, reason: 'It was named.' };
      const everywhere = this.targetsOf(query).map((target) => ({ ...asked, target }));
      const matches = finder.find(query);
      const [match] = matches;
      if (!match) return [...everywhere, ...this.unaskedAbout(query, asked)];

      const { provider, driver, account, machine } = match;
      const access = everywhere.find(({ target }) => target.account === account)?.target;
      const target = { provider, driver, account, ...access, name: machine.name };
      const home = query.provider === undefined ? this.homes.of(match, machine) : undefined;
      if (home !== undefined && match.providers.includes(home)) target.provider = home;
      if (matches.length > 1) {
        const refusal = { kind: 'twin', message: finder.describeAmbiguity(matches) } as const;
        return [{ ...asked, target: { ...target, name: query.name }, refusal }];
      }
      const unlisted = everywhere.filter((one) => {
        const listing = knowledge.listings.get(one.target.account);
        return one.target !== access && listing?.problem && !listing.isUntried;
      });
      const location = machine.name === query.name ? query.place : machine.id;
      return [{ ...asked, target, location }, ...unlisted];
    };
    return new Map(this.queries.map((query) => [query.word, targetsOf(query)]));
  }

  private targetsOf(query: Query): Target[] {
    const asked = this.providers.filter((one) => asksProvider(query, accessOf(one)));
    return distinctAccounts(asked).map((one) => ({ ...accessOf(one), name: query.name }));
  }

  private unaskedAbout(query: Query, asked: Omit<DestroyTarget, 'target'>): DestroyTarget[] {
    return this.skipped
      .filter((one) => asksProvider(query, one))
      .map((one) => ({
        ...asked,
        target: {
          provider: one.provider,
          driver: one.driver,
          account: one.driver,
          name: query.name,
        },
        refusal: {
          kind: 'unlisted',
          message: `Cannot tell whether it exists. ${describeSkipped(one)}`,
        },
      }));
  }

  private candidatesIn({ listings }: Knowledge): Located[] {
    return distinctAccounts(this.providers).flatMap((first) => {
      const peers = this.providers.filter(({ account }) => account === first.account);
      const reach = { ...accessOf(first), providers: peers.map(({ alias }) => alias) };
      const machines = [...(listings.get(first.account)?.machines.values() ?? [])].flat();
      return machines.map((machine) => ({ ...reach, machine }));
    });
  }
}

function providerOf(configuration: Configuration, profile: string): Provider {
  const described = configuration.describeProfile(profile);
  if (described) return described.provider;
  const names = configuration.showProfiles().map(({ name }) => name);
  const advice = names.includes(profile) ? '' : suggest(profile, names);
  throw new RefusedError('request', `No usable profile is named "${profile}".${advice}`);
}
