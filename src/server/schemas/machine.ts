import { z } from 'zod';
import { Settings } from './common.ts';

export const NodeBody = z
  .object({
    id: z.string(),
    name: z.string(),
    location: z.string(),
    state: z.enum(['running', 'pending', 'stopped', 'suspended', 'unknown']),
    size: z.string(),
    image: z.string().nullable(),
    public_ips: z.array(z.string()),
    private_ips: z.array(z.string()),
    managed: z.boolean().describe('Whether cloudctl made it'),
    profile: z.string().nullable(),
    map_id: z.string().nullable(),
    extra: Settings.describe("The cloud's own details, as in salt-cloud's full listing"),
  })
  .meta({ id: 'Node' });
