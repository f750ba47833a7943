/** The flags that let a map do more than create, which `-m` and `plan` share. */
import type { Command } from 'commander';
import { numberBetween } from './arguments.ts';
import { badInput } from './exit.ts';

export interface PlanFlags {
  update?: boolean;
  replace?: boolean;
  prune?: boolean;
  maxDestroy?: number;
}

export function addPlanFlags(command: Command): Command {
  const count = numberBetween(0, 1_000_000, 'whole number');
  return command
    .option('--update', 'with -m: mend drift that needs no new machine')
    .option('--replace', 'with -m: rebuild machines whose drift needs that')
    .option('--prune', 'with -m: destroy its machines that it no longer lists')
    .option('--max-destroy <n>', 'refuse to destroy or rebuild more machines', count);
}

/** Translates the flags into the fields of a request. */
export function planFieldsOf({ update, replace, prune, maxDestroy }: PlanFlags, names: string[]) {
  if (prune && names.length > 0) {
    throw badInput('--prune takes a whole map, so it cannot be given names.');
  }
  return { update, replace, prune, max_destroy: maxDestroy };
}
