import { ageOf } from '../../base/clock.ts';
import { Alarm } from '../../base/time.ts';
import type { Provider } from '../../config/model/spec.ts';
import { selectReconciled } from '../../config/reconciled.ts';
import { accessOf, describeUnlisted, distinctAccounts, listAccount } from '../../engine/index.ts';
import { targetOf } from '../../plan/plan.ts';
import type { FleetView } from '../api/schemas/fleet.ts';
import { ownerOf } from '../providers.ts';
import type { Runtime } from '../runtime.ts';
import { coversMap, type Scope } from '../../base/scope.ts';
import { KnownAccount } from './account.ts';
import { NewsReader, timeOf, type Remark } from './news.ts';
import { rowsOf } from './rows.ts';

/** A caller waits this long for a listing, which is then reported as late and goes on. */
const PATIENCE_MS = 4000;
/** The next listing is soon, so a passing fault is retried only for this long. */
const LAST_TRY_MS = 2000;
/** An account that is in doubt is listed again this soon, for as long as somebody asks. */
const RETRY_MS = 10_000;

/** Holds what a daemon knows of every machine: its listings, and all that its store has heard since. */
export class Fleet {
  private readonly runtime: Runtime;
  private readonly news: NewsReader;
  private readonly accounts = new Map<string, KnownAccount>();
  private readonly listings = new Set<{ account: string; at: number }>();
  /** The reconciled maps listed these machines when the last listing began. */
  private wanted: Remark[] = [];
  private hasAsked = false;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.news = new NewsReader(runtime);
  }

  /** It waits for no cloud, unless `refresh` is set or none has been asked yet. */
  async describe({
    refresh,
    scope,
  }: { refresh?: boolean; scope?: Scope } = {}): Promise<FleetView> {
    if (refresh || !this.hasAsked) await this.refresh();
    const { configuration } = this.runtime;
    const accounts = distinctAccounts(configuration.providers).map((provider) => ({
      provider,
      known: this.knownOf(provider),
    }));
    for (const { provider, known } of accounts) {
      const isDue = known.problem ? ageOf(known.listedAt) > RETRY_MS : known.listedAt === 0;
      if (isDue && this.waitingSince(provider) === Infinity) void this.list(provider);
    }
    const wholeAt = Math.min(...accounts.map(({ known }) => known.wholeAt));
    const isListing = accounts.some(({ provider }) => this.waitingSince(provider) < Infinity);
    const news = await this.news.read(wholeAt);
    for (const fact of news.facts) this.accounts.get(fact.target.account)?.learn(fact);

    const remarks = [...this.wanted, ...news.remarks].filter(({ mapId }) =>
      coversMap(scope, mapId),
    );
    const parts = accounts.map(({ provider, known }) => {
      const lateness = this.latenessOf(provider);
      // A listing that has failed says more than one that is late.
      const problem = known.problem ?? lateness;
      const doubt = problem && {
        reason: problem.message,
        before: lateness?.since ?? known.listedAt,
      };
      const own = remarks.filter(({ target }) => target.account === provider.account);
      return {
        rows: rowsOf({ configuration, provider, known, remarks: own, doubt }),
        problem: problem && { ...ownerOf(provider), ...problem, since: timeOf(problem.since) },
      };
    });
    const listedAt = Math.max(0, ...accounts.map(({ known }) => known.listedAt));
    return {
      machines: parts
        .flatMap(({ rows }) => rows)
        .filter(({ map_id }) => coversMap(scope, map_id ?? undefined)),
      problems: parts.flatMap(({ problem }) => problem ?? []),
      listed_at: listedAt > 0 ? timeOf(listedAt) : null,
      is_listing: isListing,
    };
  }

  private async refresh(): Promise<void> {
    const { configuration } = this.runtime;
    this.hasAsked = true;
    this.wanted = configuration.main.reconcile
      .flatMap((map) => selectReconciled(configuration, map).specs)
      .map((spec) => ({
        target: targetOf(spec),
        mapId: spec.mapId,
        profile: spec.profile,
        isWanted: true,
      }));

    const alarm = new Alarm();
    const listings = distinctAccounts(configuration.providers).map((one) => this.list(one));
    void Promise.all(listings).then(() => alarm.ring());
    await alarm.wait(PATIENCE_MS);
  }

  /** It never rejects, since nobody may be waiting for it any more. */
  private async list(provider: Provider): Promise<void> {
    const known = this.knownOf(provider);
    const listing = { account: provider.account, at: Date.now() };
    this.listings.add(listing);
    const clouds = this.runtime
      .openClouds()
      .within({ requestMs: Infinity, lastTryMs: LAST_TRY_MS });
    const options = { images: true, needsAddresses: () => true };
    const answer = await listAccount(clouds, accessOf(provider), options).catch((error: Error) => ({
      machines: [],
      problem: describeUnlisted(provider.alias, error),
    }));
    known.take(answer, listing.at);
    this.listings.delete(listing);
  }

  /** Gives the start of the oldest listing that is open and that no other has overtaken. */
  private waitingSince(provider: Provider): number {
    const { listedAt } = this.knownOf(provider);
    const open = [...this.listings].filter(
      ({ account, at }) => account === provider.account && at > listedAt,
    );
    return Math.min(...open.map(({ at }) => at));
  }

  private latenessOf(provider: Provider): KnownAccount['problem'] {
    const since = this.waitingSince(provider);
    // A timer may fire a moment early by the clock.
    if (since === Infinity || ageOf(since) < 0.9 * PATIENCE_MS) return undefined;
    return { message: `Provider "${provider.alias}" has not answered its listing yet.`, since };
  }

  private knownOf({ account }: Provider): KnownAccount {
    const known = this.accounts.get(account) ?? new KnownAccount();
    this.accounts.set(account, known);
    known.keepBefore(Date.now());
    return known;
  }
}
