import { z } from 'zod';
import { NodeBody, ProblemOfListing } from './machine.ts';

const Action = z.enum([
  'create',
  'update',
  'replace',
  'adopt',
  'start',
  'stop',
  'reboot',
  'destroy',
]);

const FleetMachineBody = NodeBody.omit({ extra: true, salt_fields: true })
  .extend({
    id: z.string().describe('Empty, as its location is, for a machine that nobody has seen'),
    state: z
      .enum([...NodeBody.shape.state.options, 'missing'])
      .describe('A missing machine is wanted by a run or a reconciled map, and the cloud lacks it'),
    provider: z.string(),
    driver: z.string(),
    labels: z.record(z.string(), z.string()),
    stale: z
      .object({ reason: z.string(), seen_at: z.iso.datetime() })
      .nullable()
      .describe('The latest listing could not see it, so it is described as it was then'),
    found_missing_at: z.iso
      .datetime()
      .nullable()
      .describe('A pass found that the cloud lacks it, and no repair has made it yet'),
    work: z
      .object({
        action: Action,
        has_begun: z.boolean(),
        activity: z.string().nullable().describe('What it is doing or waiting for'),
        run: z.string().describe('The id of the run, or of the start, stop or reboot'),
      })
      .nullable()
      .describe('What is being done to it'),
    failure: z
      .object({ action: Action, message: z.string(), at: z.iso.datetime() })
      .nullable()
      .describe('Its latest start, stop or reboot has failed, or the attempt to make it'),
  })
  .meta({ id: 'FleetMachine' });

export const FleetBody = z.object({
  machines: z.array(FleetMachineBody),
  problems: z
    .array(ProblemOfListing.extend({ since: z.iso.datetime() }))
    .describe('The accounts whose listings fail, are partial or are late'),
  listed_at: z.iso.datetime().nullable(),
  is_listing: z.boolean().describe('A listing goes on, and a later answer will have its result'),
});

export type WorkAction = z.infer<typeof Action>;
export type FleetView = z.infer<typeof FleetBody>;
export type FleetMachineView = z.infer<typeof FleetMachineBody>;
