import { suggest } from '../../base/suggest.ts';
import { unwrapLiteral } from '../../config/yaml/literal.ts';
import { scalar, toPlain } from '../../config/yaml/tree.ts';
import { NOWHERE } from '../../config/model/report.ts';
import { ArgumentError, type Callable } from '../contract/functions.ts';

export type CallArguments = Readonly<Record<string, string>>;

export const readLiteral = (text: string): unknown => toPlain(unwrapLiteral(scalar(text, NOWHERE)));

/** Coerces the arguments, or throws an ArgumentError with every fault. */
export function readArguments(
  {
    parameters,
    takesOthers,
    ...callable
  }: Pick<Callable<never>, 'parameters' | 'takesOthers' | 'check'>,
  given: CallArguments,
): Record<string, unknown> {
  const known = Object.keys(parameters);
  const listing = ` It takes ${known.join(', ') || 'none'}.`;
  const faults = Object.keys(given)
    .filter((key) => !takesOthers && !known.includes(key))
    .map((key) => `There is no argument "${key}".${suggest(key, known) || listing}`);

  const args: Record<string, unknown> = takesOthers ? { ...given } : {};
  for (const [key, parameter] of Object.entries(parameters)) {
    const text = given[key] ?? parameter.default;
    if (text === undefined) {
      if (parameter.required) faults.push(`"${key}" is required: ${parameter.expected}.`);
      continue;
    }
    args[key] = parameter.read(text, readLiteral);
    if (args[key] === undefined) faults.push(`"${key}" must be ${parameter.expected}.`);
  }
  if (faults.length > 0) throw new ArgumentError(faults.join(' '));

  callable.check?.(args, suggest);
  return args;
}
