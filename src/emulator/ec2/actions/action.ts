/** How an action is declared. Parameters have the names that they have on the wire. */
import { z } from 'zod';
import { Ec2Error, invalid, missing } from '../model/errors.ts';
import type { Grant } from '../model/options.ts';
import type { Region } from '../model/world.ts';

export interface Caller extends Grant {
  account: string;
  arn: string;
  /** Without this, any signature is accepted. */
  secret?: string;
}

export interface Call {
  caller: Caller;
  /** A launch or a start is to fail for this reason while it is pending. */
  doom?: string;
}

/** A reply's members under their wire names. A list becomes `item`s, and undefined is left out. */
export type Reply = Record<string, unknown>;

/** A request whose parameters are well formed. */
export interface Prepared {
  /** The IAM actions that it needs besides its own. */
  alsoNeeds: string[];
  serve(region: Region, call: Call): Reply;
}

export type Action = (parameters: object) => Prepared;

export const text = z.string();
export const texts = z.array(text);
export const flag = z.stringbool({ truthy: ['true'], falsy: ['false'] });
export const integer = text.regex(/^-?\d+$/).transform(Number);
/** Returns a structure in which every member is optional. */
export const some = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

/**
 * Declares an action. A parameter that `input` lacks is refused, so that none is ignored. `serve`
 * must make every check before its first write, since a refusal undoes nothing. Where it returns
 * nothing, the reply is `return: true`.
 */
export function action<Input>(
  input: z.ZodType<Input>,
  serve: (region: Region, input: Input, call: Call) => Reply | void,
  alsoNeeds: (input: Input) => string[] = () => [],
): Action {
  return (parameters) => {
    const parsed = input.safeParse(parameters, { reportInput: true });
    if (!parsed.success) throw refusalOf(parsed.error.issues[0]);
    return {
      alsoNeeds: alsoNeeds(parsed.data),
      serve: (region, call) => serve(region, parsed.data, call) ?? { return: true },
    };
  };
}

function refusalOf(issue: z.core.$ZodIssue | undefined): Ec2Error {
  const path = (issue?.path ?? []).map((part) => (typeof part === 'number' ? part + 1 : part));
  if (issue?.code === 'unrecognized_keys') {
    const name = [...path, issue.keys[0]].join('.');
    return new Ec2Error('UnknownParameter', `The parameter ${name} is not recognized`);
  }
  if (issue?.input === undefined) return missing(path.join('.'));
  return invalid(
    `Value (${JSON.stringify(issue.input)}) for parameter ${path.join('.')} is invalid.`,
  );
}

export const timeOf = (at: number): string => new Date(at).toISOString();
