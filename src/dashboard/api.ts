/** The REST API's answers that src/client has no type for, as far as the dashboard reads them. */
import type { CloudNode, Problem, Run, RunMachine } from '../client/types.ts';

export type Role = 'read' | 'provision' | 'admin';
export type Diagnostic = NonNullable<Problem['diagnostics']>[number];
export type RunSummary = Omit<Run, 'machines' | 'playbooks'>;

export interface Daemon {
  token: { name: string; role: Role };
  configuration: 'current' | 'stale';
}

export interface Machine extends CloudNode {
  provider: string;
  driver: string;
}

export interface Listing {
  machines: Machine[];
  problems: { provider: string; message: string }[];
}

export interface History {
  history: { run: RunSummary; machine: RunMachine }[];
}

export interface LogPage {
  text: string;
  next: number;
  finished: boolean;
}

export interface Plan {
  /** Only a dry run has one. */
  digest?: string;
  diagnostics: Diagnostic[];
  has_changes: boolean;
  complete: boolean;
  warnings: string[];
  playbooks: string[];
  quotas: Quota[];
  actions: PlanAction[];
}

export interface Quota {
  provider: string;
  metric: string;
  scope: string;
  limit: number;
  usage: number;
  needed: number;
}

export type Mending = 'update' | 'replace' | 'prune';

export interface PlanAction {
  name: string;
  provider: string;
  profile: string | null;
  location: string | null;
  action:
    'create' | 'keep' | 'update' | 'replace' | 'adopt' | 'start' | 'destroy' | 'absent' | 'blocked';
  reason: string;
  error: { message: string } | null;
  deploy_only: boolean;
  needs: Mending | null;
  drift: { field: string; wanted: unknown; found: unknown; remedy: string; unknown: boolean }[];
  losses: string[];
  addresses: { name: string; region: string; ip: string | null; action: 'reserve' | 'reuse' }[];
  waits_for: string[];
  wave: number | null;
}

/** Tags a path, so that a name in it stays one segment or one parameter. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
