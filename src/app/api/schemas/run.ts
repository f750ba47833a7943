import { z } from 'zod';
import { ACTION_KINDS, MODIFIED_OUTCOMES, SWITCH_KINDS } from '../../../base/run-words.ts';
import type { Run } from '../../../client/types.ts';
import { PART_KINDS } from '../../../drivers/contract/parts.ts';
import { ROLL_PHASES } from '../roll-phase.ts';
import { DiagnosticBody } from './common.ts';
import { NodeBody } from './machine.ts';

const Action = z.enum(['create', 'destroy', ...ACTION_KINDS]);
export const RunAction = z.enum(['create', 'destroy', 'adopt']);
const Time = z.iso.datetime();
const Texts = z.array(z.string());

const Files = z.array(z.object({ local: z.string(), remote: z.string() }));

const MachineStatus = z.enum([
  'waiting',
  'working',
  'created',
  'existing',
  'destroyed',
  'failed',
  'skipped',
  'cancelled',
]);

export const FailureBody = z.object({ kind: z.string(), message: z.string() });

const PartBody = z
  .object({
    kind: z.enum(PART_KINDS),
    name: z.string(),
    id: z.string().nullable().describe('Null for a part that cannot be known yet'),
    note: z.string().nullable(),
  })
  .meta({ id: 'Part' });

export const StakesFields = {
  loses: z.array(PartBody).describe('What is deleted or given up. A run deletes nothing else'),
  keeps: z.array(PartBody).describe('What outlives the action'),
};

/** The fields stand in the order of `runView`, so that `--server` prints the same JSON. */
const RunMachineBody = z
  .object({
    name: z.string(),
    status: MachineStatus,
    activity: z.string().nullable().describe('What it is doing or waiting for'),
    roll_phase: z
      .enum(ROLL_PHASES)
      .nullable()
      .describe('Null unless the run replaces or restarts it'),
    action: Action,
    ...StakesFields,
    provider: z.string(),
    driver: z.string(),
    profile: z.string().nullable(),
    source: z.object({ file: z.string(), line: z.number() }).nullable(),
    location: z.string().nullable(),
    public_ips: Texts,
    private_ips: Texts,
    deployed: z
      .boolean()
      .nullable()
      .describe('Set once its deploy has succeeded. False when only inline_script ran'),
    changes: Texts.describe(
      'For a machine that existed: the fields modified, "adopted", "started" or "ready". An action gives "started", "stopped", "rebooted" or "called"',
    ),
    replaced: z.boolean().describe('The machine that had the name has been destroyed for this one'),
    files: z
      .object({ uploaded: Files, failed: Files })
      .nullable()
      .describe('What became of file_map'),
    error: FailureBody.nullable(),
    warnings: Texts,
    unused_addresses: Texts.describe('Reserved for it and unused, as REGION/NAME'),
    started_at: Time.nullable(),
    finished_at: Time.nullable(),
    log: z.array(
      z.object({
        time: Time.nullable(),
        message: z.string(),
        location: z.string().nullable(),
        error_kind: z.string().nullable(),
      }),
    ),
    node: NodeBody.nullable().describe('The machine, once it is created or found'),
    ready_at: Time.optional().describe('When the run brought it into service'),
    teardown: z.string().optional().describe('What has become of a host that outlives its destroy'),
    salt_result: z
      .record(z.string(), z.unknown())
      .optional()
      .describe("What salt-cloud's result of the create or destroy adds on its cloud"),
  })
  .meta({ id: 'RunMachine' });

const PlaybookHostBody = z.object({
  status: z.enum(['ok', 'changed', 'skipped', 'failed', 'unreachable']),
  counts: z
    .record(
      z.enum(['ok', 'changed', 'skipped', 'failed', 'unreachable', 'rescued', 'ignored']),
      z.int(),
    )
    .describe("Tasks, as in Ansible's recap"),
  task: z.string().nullable().describe('The task that failed'),
  error: z.string().nullable(),
});

const RunPlaybookBody = z
  .object({
    name: z.string(),
    status: z.enum(['waiting', 'running', 'succeeded', 'failed', 'skipped', 'cancelled']),
    activity: z.string().nullable().describe('Its current task, or what it is waiting for'),
    error: z.string().nullable().describe('Why it failed, was skipped or was cancelled'),
    started_at: Time.nullable(),
    finished_at: Time.nullable(),
    hosts: z.record(z.string(), PlaybookHostBody),
  })
  .meta({ id: 'RunPlaybook' });

export const CanaryField = z
  .object({ size: z.int(), left: Texts.describe('The machines that are left for a later run') })
  .nullable()
  .describe('Null unless "canary" leaves some of the work out');

export const RunSummaryBody = z
  .object({
    id: z.string(),
    status: z.enum(['queued', 'running', 'succeeded', 'failed', 'cancelled']),
    abandoned: z.boolean().describe('It has not finished, and no process schedules it just now'),
    action: z
      .enum([...RunAction.options, ...ACTION_KINDS, ...SWITCH_KINDS])
      .describe(
        'From "start" on, it is an action, a function, or a pause or resume of a map, which the list of runs leaves out',
      ),
    subject: z.string(),
    reason: z.string().nullable().describe('Why a pass started it'),
    map_id: z.string().nullable(),
    requested_by: z.string(),
    created_at: Time.describe('When it was accepted'),
    finished_at: Time.nullable(),
    parallel: z.boolean(),
    mends: z.boolean().describe('It was to change machines that exist, so it cannot be retried'),
    budget: z.int().nullable().describe('How many may be out of service, if it takes any down'),
    canary: CanaryField,
    completed_by: z.string().nullable().describe('The retry that has done what this run left'),
    machine_count: z.int(),
    counts: z.partialRecord(MachineStatus, z.int()).nullable().describe('Set once it has finished'),
    outcomes: z
      .partialRecord(z.enum([...MachineStatus.options, ...MODIFIED_OUTCOMES]), z.int())
      .optional()
      .describe('As "counts", with replaced and changed machines apart, if it has any'),
    unused_address_count: z.int().optional().describe('How many it left reserved and unused'),
    map_name: z.string().optional().describe('The name of its map, if the daemon holds that'),
    options: z
      .array(z.enum(['update', 'replace', 'prune']))
      .optional()
      .describe('What a new plan of its map needs to do the same'),
    retry_of: z.string().optional().describe('The run whose work it takes up'),
    retries: Texts.optional().describe('The runs that retried it, oldest first'),
  })
  .meta({ id: 'RunSummary' });

export const RunBody = RunSummaryBody.extend({
  machines: z.record(z.string(), RunMachineBody),
  playbooks: z.array(RunPlaybookBody),
}).meta({ id: 'Run' }) satisfies z.ZodType<Run>;

export const Remarks = { warnings: Texts, diagnostics: z.array(DiagnosticBody) };

export const StartedRunBody = RunBody.extend(Remarks).meta({ id: 'StartedRun' });

export const RunPageBody = z.object({
  runs: z.array(RunSummaryBody),
  next: z.string().nullable().describe('Pass it as "after" for the next page'),
});

export const HistoryBody = z.object({
  history: z.array(z.object({ run: RunSummaryBody, machine: RunMachineBody })),
});
