/** Puts a plugin's knowledge of moving addresses behind its guard. */
import { z } from 'zod';
import type { AddressingDriver } from '../contract/addressing.ts';
import type { Guard } from './guard.ts';
import { IGNORED, PLAIN, type EveryFieldOf } from './shapes/conform.ts';

const place = {
  role: z.enum(['external', 'internal']),
  family: z.literal('ipv6').optional(),
  region: z.string(),
};
const named = z.object({ ...place, name: z.string() });
const need = z.union([named, z.object({ ...place, ip: z.string() })]);
const wanted = z.array(
  z.union([z.object({ key: z.string(), need }), z.object({ key: z.string(), ip: z.string() })]),
);
const respecified = z.object({ addresses: z.array(need), settings: PLAIN });

export function guardAddressing(guard: Guard, addressing: AddressingDriver): AddressingDriver {
  const { floating } = addressing;
  return {
    wantedBy: (spec) => guard.compute('wantedBy', wanted, () => addressing.wantedBy(spec)),
    keyHolding: (holder, ip, spec) =>
      guard.compute('keyHolding', z.string().optional(), () =>
        addressing.keyHolding(holder, ip, spec),
      ),
    holdFor:
      addressing.holdFor &&
      ((spec) => guard.compute('holdFor', named, () => addressing.holdFor?.(spec))),
    rangesOf:
      addressing.rangesOf &&
      ((spec) => guard.compute('rangesOf', z.array(z.string()), () => addressing.rangesOf?.(spec))),
    floating: floating && {
      key: floating.key,
      withStandIn: (spec, address) => ({
        ...spec,
        ...guard.compute('withStandIn', respecified, () => floating.withStandIn(spec, address)),
      }),
      attach: (machine, attachment, write) =>
        guard.write('attach', IGNORED, write, (lent) => floating.attach(machine, attachment, lent)),
    },
  } satisfies AddressingDriver & EveryFieldOf<AddressingDriver>;
}
