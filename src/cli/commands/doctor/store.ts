import { describeStore } from '../../../app/runs/history.ts';
import { inspectBackend } from '../../../store/open/inspect.ts';
import { openBackend } from '../../../store/open/backend.ts';
import { backendOf, locationOf, type StoreSettings } from '../../settings.ts';
import { type DoctorFinding, findingsOf } from './finding.ts';

export interface StoreFacts {
  location: string;
  /** It is present once a daemon has used the store. */
  id?: string;
  hasRuns: boolean;
  hasWorkers: boolean;
  warnings: string[];
}

/** A store that does not exist yet stays so. */
export async function lookAtStore(storage: StoreSettings): Promise<StoreFacts> {
  const location = locationOf(storage);
  const { exists, warnings } = await inspectBackend(backendOf(storage));
  if (!exists) return { location, warnings, hasRuns: false, hasWorkers: false };

  const backend = await openBackend(backendOf(storage));
  try {
    return { location, warnings, ...(await describeStore(backend)) };
  } finally {
    await backend.close();
  }
}

export function describeRedis({ location, warnings, hasWorkers }: StoreFacts): DoctorFinding[] {
  const found = findingsOf('redis');
  const settings =
    warnings.length > 0
      ? warnings.map((warning) => found.warning(warning))
      : [found.ok('It evicts nothing, and keeps an append-only file.')];
  const workers = hasWorkers
    ? found.ok('A worker is taking its tasks.')
    : found.warning(
        'No worker is running. A command does its own tasks, but nothing finishes a killed run.',
        'Start "cloudctl serve" or "cloudctl worker" with this Redis.',
      );
  return [found.ok(`${location} answers.`), ...settings, workers];
}
