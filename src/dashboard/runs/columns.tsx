import type { RunMachine } from '../../client/types.ts';
import type { RunSummaryJson } from '../api.ts';
import type { Column } from '../ui/columns.ts';
import { lengthOfTime } from '../ui/format.ts';
import { Status } from '../ui/status.tsx';
import type { RunRow } from './live-run.ts';
import { readinessOf } from './roll.tsx';
import { scaleOf, Timeline } from './timeline.tsx';
import { outcomeOf } from './words.tsx';

/** The columns of a run's machines. Those of a roll are there once they have something to say. */
export function columnsFor(
  run: RunSummaryJson,
  machines: RunRow[],
  batches: Map<string, number>,
): Column<RunRow>[] {
  const scale = scaleOf(run);
  const ofRoll: Column<RunRow>[] = [
    { title: 'Batch', priority: 'high', text: ({ key }) => String(batches.get(key) ?? '') },
    { title: 'Readiness', priority: 'high', text: readinessOf },
  ];
  return [
    { title: 'Machine', text: ({ key }) => key },
    { title: 'Status', text: outcomeOf, draw: (row) => <Status value={outcomeOf(row)} /> },
    ...ofRoll.filter(({ text }) => machines.some(text)),
    {
      title: 'Timeline',
      remark: lengthOfTime(scale.lengthMs),
      priority: 'medium',
      kind: 'chart',
      text: () => '',
      sortKey: (row) => row.started_at ?? '',
      draw: (row) => <Timeline scale={scale} machine={row} />,
    },
    { title: 'Latest', kind: 'prose', text: latestOf },
    { title: 'Address', priority: 'low', kind: 'code', text: addressOf },
    { title: 'Location', priority: 'low', text: locationOf },
  ];
}

export const wordsOf = (row: RunRow): string =>
  [row.key, latestOf(row), addressOf(row), locationOf(row), ...row.unused_addresses].join(' ');

function latestOf({ error, activity, warnings, log }: RunMachine): string {
  return error?.message ?? activity ?? warnings[0] ?? log.at(-1)?.message ?? '';
}

const addressOf = (machine: RunMachine) => machine.public_ips[0] ?? machine.private_ips[0] ?? '';

/** Only a machine's steps tell its location until it is made, or if it fails. */
const locationOf = ({ location, log }: RunMachine) =>
  location ?? log.findLast((step) => step.location)?.location ?? '';
