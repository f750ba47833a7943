import { useEffect, useMemo } from 'preact/hooks';
import type { MachineJson } from '../api.ts';
import { useObserved } from '../session/hooks.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import type { Column } from '../ui/columns.ts';
import { Choice, Search, Tally } from '../ui/filters.tsx';
import { clock, count, figure, moment, searchFor } from '../ui/format.ts';
import { Empty, Loading, Notice } from '../ui/notices.tsx';
import { Panel } from '../ui/panel.tsx';
import { useOpened, useParameter } from '../ui/route.ts';
import { Status } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';
import { keyOf, type Fleet } from './fleet.ts';
import { LatestRuns } from './latest-runs.tsx';
import { MachinePanel } from './machine.tsx';
import { ReconciledMaps } from './reconciled.tsx';
import { addressesOf, labelsOf, noteOf, stateOf } from './words.ts';

const COLUMNS: Column<MachineJson>[] = [
  { title: 'Name', text: ({ name }) => name },
  { title: 'State', text: stateOf, draw: (machine) => <Status value={stateOf(machine)} /> },
  { title: 'Public IP', priority: 'high', kind: 'code', text: (m) => addressesOf(m, 'public_ips') },
  {
    title: 'Private IP',
    priority: 'low',
    kind: 'code',
    text: (m) => addressesOf(m, 'private_ips'),
  },
  { title: 'Location', priority: 'medium', text: ({ location }) => location },
  { title: 'Size', priority: 'medium', text: ({ size }) => size },
  { title: 'Provider', priority: 'low', text: ({ provider }) => provider },
  { title: 'Profile', priority: 'low', text: ({ profile }) => profile ?? '' },
  { title: 'Map', priority: 'high', text: ({ map_id }) => map_id ?? '' },
];

/** It takes room only while some machine has a note. */
const NOTE: Column<MachineJson> = {
  title: 'Note',
  kind: 'prose',
  text: noteOf,
  draw: (machine) => <span class={machine.failure ? 'fault' : 'muted'}>{noteOf(machine)}</span>,
};
const WITH_NOTE = [...COLUMNS, NOTE];

const wordsOf = (machine: MachineJson) =>
  [...WITH_NOTE.map(({ text }) => text(machine)), ...labelsOf(machine)].join(' ');

export function FleetPage({ fleet }: { fleet: Fleet }) {
  const { machines, known, error, isListing } = useObserved(fleet);
  useEffect(() => fleet.watch(), [fleet]);
  const [search, setSearch] = useParameter('search');
  const [state, setState] = useParameter('state');
  const [provider, setProvider] = useParameter('provider');
  const [location, setLocation] = useParameter('location');
  const [map, setMap] = useParameter('map');
  const [opened, setOpened] = useOpened();

  const filters = [search, state, provider, location, map];
  const rows = useMemo(() => {
    const matches = searchFor(search, wordsOf);
    return machines.filter(
      (machine) =>
        (!state || stateOf(machine) === state) &&
        (!provider || machine.provider === provider) &&
        (!location || machine.location === location) &&
        (!map || machine.map_id === map) &&
        matches(machine),
    );
  }, [machines, ...filters]);

  const all = useMemo(() => facetsOf(machines), [machines]);
  const current = findOpened(machines, opened);
  const isWhole = known?.problems.length === 0 && !(known.is_listing && !known.listed_at);
  const close = () => setOpened('');
  const list = () => void fleet.list();

  return (
    <div class="page">
      <section class="list">
        <div class="toolbar">
          <h1>Fleet</h1>
          <Tally label="State" value={state} onChange={setState} among={all.states} />
          <div class="actions push">
            <span class="muted wide-only">
              {known?.listed_at && `${isWhole ? 'Listed' : 'Tried'} at ${clock(known.listed_at)}`}
            </span>
            <button onClick={list}>{isListing ? 'Listing…' : 'Refresh'}</button>
          </div>
        </div>
        <div class="strips">
          <LatestRuns />
          <ReconciledMaps />
        </div>
        <ReadFailure error={error} onRetry={list} />
        {known?.problems.map(({ provider: alias, message, since }) => (
          <Notice key={alias + message} tone="warn">
            <b>
              Since {moment(since)}, the machines of {alias} are not all known.
            </b>{' '}
            {message}
          </Notice>
        ))}
        <div class="toolbar">
          <Search label="Search machines" value={search} onChange={setSearch} />
          <Choice label="Provider" value={provider} onChange={setProvider} among={all.providers} />
          <Choice label="Location" value={location} onChange={setLocation} among={all.locations} />
          <Choice label="Map" value={map} onChange={setMap} among={all.maps} />
          <span class="muted push">
            {rows.length < machines.length && `${figure(rows.length)} of `}
            {machines.length > 0 && count(machines.length, 'machine')}
            {machines.length > 0 && !isWhole && ' known, and maybe more'}
          </span>
        </div>
        <Table
          label="Machines"
          columns={all.hasNotes ? WITH_NOTE : COLUMNS}
          rows={rows}
          filters={filters}
          keyOf={keyOf}
          onOpen={(machine) => setOpened(openingKeyOf(machines, machine))}
        >
          <NoRows fleet={fleet} />
        </Table>
      </section>
      {current && <MachinePanel key={opened} fleet={fleet} machine={current} onClose={close} />}
      {opened && !current && known && (
        <Panel title={opened} onClose={close}>
          <Notice tone="warn">
            {isWhole
              ? 'No machine of that name is listed.'
              : 'No machine of that name is known, but the clouds have not been listed in full.'}
          </Notice>
        </Panel>
      )}
    </div>
  );
}

function facetsOf(machines: MachineJson[]) {
  return {
    hasNotes: machines.some(noteOf),
    states: machines.map(stateOf),
    providers: new Set(machines.map(({ provider }) => provider)),
    locations: new Set(machines.map(({ location }) => location)),
    maps: new Set(machines.map(({ map_id }) => map_id ?? '')),
  };
}

/** The URL has the name alone, which outlasts a rebuild, unless a namesake has it too. */
function openingKeyOf(machines: MachineJson[], machine: MachineJson): string {
  const namesakes = machines.filter(({ name }) => name === machine.name);
  return namesakes.length > 1 ? keyOf(machine) : machine.name;
}

const findOpened = (machines: MachineJson[], key: string) =>
  key ? machines.find((machine) => machine.name === key || keyOf(machine) === key) : undefined;

function NoRows({ fleet: { machines, known, error } }: { fleet: Fleet }) {
  if (machines.length > 0) return <Empty title="No machine matches">Try fewer filters.</Empty>;
  if (error || known?.problems.length) {
    return <Empty title="The fleet is unknown">The clouds could not be listed in full.</Empty>;
  }
  if (!known?.listed_at && known?.is_listing !== false)
    return <Loading>Listing the clouds</Loading>;
  return (
    <Empty title="No machines yet">
      <a href="#/plan">Plan a map</a> to create some.
    </Empty>
  );
}
