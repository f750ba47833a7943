import type { Dialect } from '../config/model/dialect.ts';
import type { DriverDefinition } from './contract/driver.ts';
import { ec2 } from './ec2/definition.ts';
import { gce } from './gce/definition.ts';
import { proxmox } from './proxmox/definition.ts';
import { saltify } from './saltify/definition.ts';

export const drivers: readonly DriverDefinition[] = [gce, ec2, proxmox, saltify];

export const dialects: readonly Dialect[] = drivers.map(({ dialect }) => dialect);
