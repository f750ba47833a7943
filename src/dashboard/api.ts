/** The REST API's answers that src/client has no type for. Nothing of the server is bundled. */
import type { z } from 'zod';
import type { FleetView } from '../app/api/schemas/fleet.ts';
import type { MapPlanBody } from '../app/api/schemas/plan.ts';
import type { HistoryBody, RunSummaryBody } from '../app/api/schemas/run.ts';

export type FleetJson = FleetView;
export type MachineJson = FleetJson['machines'][number];
export type PowerAction = 'start' | 'stop' | 'reboot';
export type RunSummaryJson = z.infer<typeof RunSummaryBody>;
export type History = z.infer<typeof HistoryBody>;

/** Only a dry run has a digest. */
export type PlanJson = z.infer<typeof MapPlanBody> & { digest?: string };
export type PlanAction = PlanJson['actions'][number];
export type PlanOption = NonNullable<PlanAction['needs']>;
export type QuotaJson = PlanJson['quotas'][number];
export type DiagnosticJson = PlanJson['diagnostics'][number];

export type TokenRole = 'read' | 'provision' | 'admin';

export interface Daemon {
  token: { name: string; role: TokenRole; maps?: string[] };
  emulated: boolean;
  configuration: 'current' | 'stale';
}

export interface LogPageJson {
  text: string;
  next: number;
  finished: boolean;
}

/** Tags a path, so that a name in it stays one segment or one parameter. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
