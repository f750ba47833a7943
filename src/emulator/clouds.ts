import type { EmulatedCloud } from './core/cloud.ts';
import type { CloudRequest } from './core/exchange.ts';
import { ec2 } from './ec2/definition.ts';
import { gce } from './gce/definition.ts';
import { proxmox } from './proxmox/definition.ts';

export const clouds: readonly EmulatedCloud[] = [gce, proxmox, ec2];

/** Compute Engine's paths have no common root, so it answers whatever no other cloud claims. */
export const cloudFor = (request: CloudRequest): EmulatedCloud =>
  clouds.find((cloud) => cloud.claims?.(request)) ?? gce;
