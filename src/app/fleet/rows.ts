/** Joins an account's machines with the remarks on them. It calls no cloud and no store. */
import { groupBy } from '../../base/collections.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { Provider } from '../../config/model/spec.ts';
import { Redactor } from '../../engine/index.ts';
import { Homes } from '../../plan/homes.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { nodeView } from '../api/run.ts';
import type { FleetMachineView as Row } from '../api/schemas/fleet.ts';
import type { KnownAccount, Sighting } from './account.ts';
import { timeOf, type Remark, type RowRemarks } from './news.ts';

/** A failure is of no more interest once the machine is in the state that was asked for. */
const GOALS: Record<string, Row['state']> = { start: 'running', stop: 'stopped' };

interface Account {
  configuration: Configuration;
  provider: Provider;
  known: KnownAccount;
  remarks: Remark[];
  /** Whatever was last seen before that time is stale. */
  doubt?: { reason: string; before: number };
}

export function rowsOf({ configuration, provider, known, remarks, doubt }: Account): Row[] {
  const homes = new Homes(configuration);
  const redactor = new Redactor(configuration);
  const aliases = configuration.providers.flatMap(({ alias, account }) =>
    account === provider.account ? alias : [],
  );
  const byName = groupBy(remarks, ({ target }) => target.name);

  const staleness = (at: number): Row['stale'] =>
    doubt && at < doubt.before ? { reason: doubt.reason, seen_at: timeOf(at) } : null;

  function remarksOn(own: Remark[], state: Row['state'], isUnseen = false): RowRemarks {
    const works = own.flatMap(({ work }) => work ?? []);
    const work = works.find(({ has_begun }) => has_begun) ?? works[0] ?? null;
    const failure = own
      .flatMap((one) => one.failure ?? [])
      .findLast(({ action }) => (action === 'create' ? isUnseen : GOALS[action] !== state));
    const isLacking = isUnseen || work?.action === 'create';
    const [foundAt = null] = isLacking ? own.flatMap((one) => one.found_missing_at ?? []) : [];
    return {
      work,
      failure: work || !failure ? null : { ...failure, message: redactor.message(failure.message) },
      found_missing_at: foundAt,
    };
  }

  function rowOfSeen({ machine, at }: Sighting): Row {
    const own = (byName.get(machine.name) ?? []).filter(
      ({ incarnation }) => incarnation === undefined || incarnation === incarnationOf(machine),
    );
    const shown = redactor.machine(machine);
    const { extra: _, ...node } = nodeView(shown);
    const home = homes.aliasOfProfile(machine) ?? homes.of(provider, machine);
    return {
      ...node,
      provider: aliases.find((alias) => alias === home) ?? provider.alias,
      driver: provider.driver,
      labels: shown.labels ?? {},
      stale: staleness(at),
      ...remarksOn(own, machine.state),
    };
  }

  function rowOfUnseen(own: Remark[]): Row[] {
    const wanting = own.find(({ isWanted, target }) => isWanted || known.unsure.has(target.name));
    if (!wanting) return [];
    const state =
      known.wholeAt === 0 || known.unsure.has(wanting.target.name) ? 'unknown' : 'missing';
    const cause = known.wholeAt === 0 ? doubt?.reason : 'A run has failed since the last listing.';
    const unknown = state === 'unknown' ? { state: cause } : {};
    const stale = known.wholeAt > 0 ? staleness(known.wholeAt) : null;
    return [{ ...blankRowOf(wanting), state, unknown, stale, ...remarksOn(own, state, true) }];
  }

  return [
    ...known.sightings.map(rowOfSeen),
    ...[...byName].flatMap(([name, own]) => (known.has(name) ? [] : rowOfUnseen(own))),
  ];
}

function blankRowOf({ target: { name, provider, driver }, mapId, profile }: Remark) {
  return {
    id: '',
    name,
    provider,
    driver,
    location: '',
    not_ready: null,
    size: '',
    image: null,
    public_ips: [],
    private_ips: [],
    managed: true,
    profile: profile ?? null,
    map_id: mapId ?? null,
    labels: {},
  };
}
