/** These shapes describe what a plugin's dialect makes of the files. */
import { z } from 'zod';
import type { MachineReading, ProviderReading } from '../../../config/model/dialect.ts';
import type { DestroyOptions } from '../../../config/model/spec.ts';
import { flag, name, names, PLAIN, role, type EveryFieldOf } from './conform.ts';

const family = z.literal('ipv6').optional();

export const DESTROY_OPTIONS: z.ZodType<DestroyOptions> = z.object({
  releaseAddresses: flag,
  deleteBootDisk: flag,
  removeMinion: flag,
  shutDown: flag,
} satisfies EveryFieldOf<DestroyOptions>);

/** A connection never leaves its process, so it may be anything. */
export const PROVIDER_READING = z
  .object({
    account: name,
    identity: z.literal('guessed').optional(),
    region: name.optional(),
    connection: z.unknown().optional(),
  } satisfies EveryFieldOf<ProviderReading<unknown>>)
  .transform(({ connection, ...rest }): ProviderReading<unknown> => ({ ...rest, connection }));

export const MACHINE_READING = z
  .object({
    locations: z.array(name).min(1),
    addresses: z.array(
      z.union([
        z.object({ role, family, region: name, interfaceId: name.optional(), name }),
        z.object({ role, family, region: name, interfaceId: name.optional(), ip: name }),
        z.object({ role, family, region: name, interfaceId: name.optional(), id: name }),
      ]),
    ),
    onDestroy: DESTROY_OPTIONS,
    settings: PLAIN,
    claims: names.optional(),
    loadBalancers: names.optional(),
    login: z
      .object({ host: z.string().optional(), password: z.string().optional(), family })
      .optional(),
  } satisfies EveryFieldOf<MachineReading<unknown>>)
  .transform(({ settings, ...rest }): MachineReading<unknown> => ({ ...rest, settings }));

export const EXCESSES = z.array(z.object({ key: z.string(), detail: z.string() }));
