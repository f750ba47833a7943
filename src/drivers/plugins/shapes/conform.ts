/** Holds a value to a type of the driver contract at run time. Parsing copies, and drops unknown fields. */
import { z } from 'zod';
import { isPlain } from '../plain.ts';

const ISSUES_SHOWN = 3;

/** Stops the build when the contract gains an optional field, which would be dropped in silence. */
export type EveryFieldOf<T> = Record<keyof T, unknown>;

/** Throws an Error that says where the value departs from the shape. */
export function conform<T>(shape: z.ZodType<T>, value: unknown): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, ISSUES_SHOWN).map(({ path, message }) => {
    const problem = message.replace(/^Invalid \w+: /, '');
    return path.length > 0 ? `${z.core.toDotPath(path)}: ${problem}` : problem;
  });
  throw new Error(`${issues.join('; ')}.`);
}

export const name = z.string().min(1);
export const names = z.array(z.string());
export const flag = z.boolean().optional();
export const role = z.enum(['external', 'internal']);

export const PLAIN = z.custom((value) => isPlain(value), 'expected plain data').optional();
export const IGNORED = z.unknown().transform(() => undefined);
