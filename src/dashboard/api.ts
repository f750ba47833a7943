/** The REST API's answers that src/client has no type for. Nothing of the server is bundled. */
import type { z } from 'zod';
import type { MachineListBody } from '../app/api/schemas/machine.ts';
import type { MapPlanBody } from '../app/api/schemas/plan.ts';
import type { HistoryBody, RunSummaryBody } from '../app/api/schemas/run.ts';

export type Listing = z.infer<typeof MachineListBody>;
export type Machine = Omit<Listing['machines'][number], 'providers'>;
export type RunSummary = z.infer<typeof RunSummaryBody>;
export type History = z.infer<typeof HistoryBody>;

/** Only a dry run has a digest. */
export type Plan = z.infer<typeof MapPlanBody> & { digest?: string };
export type PlanAction = Plan['actions'][number];
export type Mending = NonNullable<PlanAction['needs']>;
export type Quota = Plan['quotas'][number];
export type Diagnostic = Plan['diagnostics'][number];

export type Role = 'read' | 'provision' | 'admin';

export interface Daemon {
  token: { name: string; role: Role };
  emulated: boolean;
  configuration: 'current' | 'stale';
}

export interface LogPage {
  text: string;
  next: number;
  finished: boolean;
}

/** Tags a path, so that a name in it stays one segment or one parameter. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
