import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { showPlan, type PlannedRun } from '../../app/runs/lifecycle.ts';
import { allows, type Caller } from '../../app/scope/caller.ts';
import type { ServerContext } from '../context.ts';
import type { AcceptedRun } from './service.ts';
import { Switch } from '../../app/api/schemas/common.ts';
import { StartedRunBody } from '../../app/api/schemas/run.ts';

/** This stays below the five minutes after which `fetch` gives up on a silent server. */
const LONGEST_WAIT_MS = 240_000;

const EMULATION_WARNING = 'The daemon runs on the emulator: no real machine is touched.';

export const WaitQuery = z.strictObject({
  wait: Switch.optional().describe('Answer when the run has finished, or after four minutes'),
});

export const KeyHeader = z.looseObject({
  'idempotency-key': z
    .string()
    .min(1)
    .max(255)
    .optional()
    .describe('For 24 hours, the same key and request give the same run'),
});

export const STARTED = { 200: StartedRunBody, 202: StartedRunBody };

/** Gives the run as it stands, after waiting for its end if that was asked for. */
export async function runFor(
  { runs, stopping }: ServerContext,
  reply: FastifyReply,
  id: string,
  wait = false,
) {
  const { caller } = reply.request;
  if (!wait) return runs.show(id, caller);
  const givenUp = new AbortController();
  const giveUp = () => givenUp.abort();
  const timer = setTimeout(giveUp, LONGEST_WAIT_MS);
  stopping.addEventListener('abort', giveUp);
  reply.raw.once('close', giveUp);
  if (stopping.aborted || reply.raw.destroyed) giveUp();
  try {
    return await runs.wait(id, caller, givenUp.signal);
  } finally {
    clearTimeout(timer);
    stopping.removeEventListener('abort', giveUp);
  }
}

/** A caller has no other way to tell an emulated success from a real one. */
function warningsFor({ emulation }: ServerContext, warnings: string[]): string[] {
  return emulation ? [EMULATION_WARNING, ...warnings] : warnings;
}

/** Answers 200 for a run that was waited for and has finished, however it went, and otherwise 202. */
export async function answerStarted(
  context: ServerContext,
  reply: FastifyReply,
  { id, replayed, warnings, diagnostics }: AcceptedRun,
  wait = false,
) {
  // Set first: even if reading the run back fails, the caller learns that it was accepted.
  reply.header('location', `/v1/runs/${id}`);
  if (replayed) reply.header('idempotent-replayed', 'true');
  const run = await runFor(context, reply, id, wait);
  reply.code(wait && run.finished_at !== null ? 200 : 202);
  return { ...run, warnings: warningsFor(context, warnings), diagnostics };
}

/** A plan shows metadata by role: `admin` sees current and new values, `provision` only new ones. */
export function planFor(context: ServerContext, { role }: Caller, planned: PlannedRun) {
  const { plan, diagnostics } = planned;
  const view = showPlan(planned, {
    found: allows(role, 'admin'),
    wanted: allows(role, 'provision'),
  });
  return { ...view, warnings: warningsFor(context, plan.warnings), diagnostics };
}
