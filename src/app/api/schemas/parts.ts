import { z } from 'zod';
import { PART_KINDS } from '../../../drivers/contract/parts.ts';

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
