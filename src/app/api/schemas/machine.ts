import { z } from 'zod';
import { PART_KINDS } from '../../../drivers/contract/parts.ts';
import { Name, Settings } from './common.ts';

export const NotReady = z
  .enum(['new', 'drained'])
  .nullable()
  .describe('It is out of service: it has never been ready, or has been drained since');

export const NodeBody = z
  .object({
    id: z.string(),
    name: z.string(),
    location: z.string(),
    state: z.enum(['running', 'pending', 'stopped', 'suspended', 'unknown']),
    not_ready: NotReady,
    size: z.string(),
    image: z.string().nullable(),
    public_ips: z.array(z.string()),
    private_ips: z.array(z.string()),
    managed: z.boolean().describe('Whether cloudctl made it'),
    profile: z.string().nullable(),
    map_id: z.string().nullable(),
    extra: Settings.describe("The cloud's own details, as in salt-cloud's full listing"),
    salt_fields: Settings.optional().describe(
      "The fields that salt-cloud's listings show otherwise on its cloud",
    ),
    unknown: z
      .object({ state: z.string().optional(), addresses: z.string().optional() })
      .describe('What the cloud could not tell of it, each with the reason'),
    lost_on_stop: z
      .array(z.object({ kind: z.enum(PART_KINDS), name: z.string() }))
      .optional()
      .describe('The parts whose data a stop discards, if it has any'),
  })
  .meta({ id: 'Node' });

const Segment = Name.regex(/^[^/]+$/, 'It cannot hold a slash');
export const ByMachine = z.object({ name: Segment });
export const PlaceQuery = z.strictObject({
  provider: Name.optional(),
  location: Segment.optional().describe("Or the machine's id"),
});

export const MachineBody = NodeBody.extend({
  provider: z.string(),
  driver: z.string(),
  providers: z.array(z.string()).describe('Every alias that reaches it'),
  listed_under: z
    .string()
    .optional()
    .describe('The alias under which -Q shows it, where each alias stands for a region'),
  warnings: z.array(z.string()).optional().describe('What a start, stop or reboot warned of'),
  salt_result: z
    .unknown()
    .optional()
    .describe('What salt-cloud gives for that action on its cloud, where that is not true'),
}).meta({ id: 'Machine' });

export const ProblemOfListing = z.object({
  provider: z.string(),
  driver: z.string(),
  message: z.string(),
});

const Problems = z
  .array(ProblemOfListing)
  .describe('Listings that failed or are partial. What they lack is unknown, not absent');

export const MachineListBody = z.object({ machines: z.array(MachineBody), problems: Problems });

const AddressBody = z
  .object({
    name: z.string(),
    provider: z.string(),
    driver: z.string(),
    region: z.string(),
    address: z.string().nullable(),
    type: z.enum(['external', 'internal']).nullable(),
    users: z.array(z.string()).describe('Whatever holds it'),
    reserved_for: z.string().nullable().describe('The machine that cloudctl reserved it for'),
  })
  .meta({ id: 'Address' });

export const AddressListBody = z.object({ addresses: z.array(AddressBody), problems: Problems });
