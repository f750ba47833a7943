import { z } from 'zod';
import { DiagnosticBody, Settings } from './common.ts';

const Entry = z.object({
  name: z.string(),
  settings: Settings.describe('Secrets, and whatever came from sdb://, read "[redacted]"'),
});

export const ProfileBody = Entry.extend({}).meta({ id: 'Profile' });

export const ProviderBody = Entry.extend({
  driver: z.string().nullable(),
  usable: z.boolean().describe('False if its driver is unknown, or it is incomplete'),
}).meta({ id: 'Provider' });

export const MapSummaryBody = z.object({ name: z.string(), file: z.string() });

export const MapBody = MapSummaryBody.extend({
  map_id: z.string().nullable(),
  machines: z.array(Entry.extend({ profile: z.string() })),
  diagnostics: z.array(DiagnosticBody),
}).meta({ id: 'Map' });
