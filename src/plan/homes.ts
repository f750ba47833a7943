import type { Configuration } from '../config/configuration.ts';
import type { Provider } from '../config/model/spec.ts';
import type { Machine } from '../drivers/contract/driver.ts';

const isInRegionOf = ({ region }: Provider, { location }: Machine): boolean =>
  region !== undefined && location.startsWith(region) && !/^\d/.test(location.slice(region.length));

/** Where each alias of an account stands for a region, this says under which a machine is shown. */
export class Homes {
  private readonly configuration: Configuration;
  private readonly aliases = new Map<string, string | undefined>();

  constructor(configuration: Configuration) {
    this.configuration = configuration;
  }

  /**
   * Gives the alias of the machine's region. Among several, or with none, that of its profile comes
   * first. The result is undefined if the provider's aliases have no regions.
   */
  of({ account }: Pick<Provider, 'account'>, machine: Machine): string | undefined {
    const peers = this.configuration.providers.filter(
      (one) => one.account === account && one.region !== undefined,
    );
    const near = peers.filter((one) => isInRegionOf(one, machine));
    const candidates = near.length > 0 ? near : peers;
    const own = this.aliasOfProfile(machine);
    return (candidates.find(({ alias }) => alias === own) ?? candidates[0])?.alias;
  }

  /** An alias that is listed `alone` shows its whole region, even where it shares that with another. */
  shownUnder(provider: Provider, machines: Machine[], { alone }: { alone: boolean }): Machine[] {
    return machines.filter(
      (machine) =>
        (alone && isInRegionOf(provider, machine)) ||
        (this.of(provider, machine) ?? provider.alias) === provider.alias,
    );
  }

  aliasOfProfile({ profile }: Machine): string | undefined {
    if (profile === undefined) return undefined;
    if (!this.aliases.has(profile)) {
      this.aliases.set(profile, this.configuration.describeProfile(profile)?.provider.alias);
    }
    return this.aliases.get(profile);
  }
}
