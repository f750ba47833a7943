import { operationError } from '../core/errors.ts';
import { evaluate } from './evaluate.ts';
import { nested, spend } from '../core/limits.ts';
import { tooManyArguments, unexpectedKeyword } from '../python/arguments.ts';
import { type PythonArguments, PythonCallable, Dict, Tuple, Undefined } from '../python/values.ts';
import type { VariableScope } from './scope.ts';
import type { MacroDefinition } from '../syntax/ast.ts';

/** `render` gives the text of the macro's body in the scope of one call. */
export function createMacro(
  macro: MacroDefinition,
  home: VariableScope,
  render: (scope: VariableScope) => string,
): PythonCallable {
  home.keep();
  return new PythonCallable(macro.name, (args) =>
    nested(() => render(bindArguments(macro, args, home))),
  );
}

function bindArguments(
  macro: MacroDefinition,
  args: PythonArguments,
  home: VariableScope,
): VariableScope {
  const { parameters, uses } = macro;
  const { positional } = args;
  const keywords = new Map(args.keywords);
  const scope = home.child();
  spend(4 + parameters.length);

  for (const [index, { name, fallback }] of parameters.entries()) {
    const byKeyword = index >= positional.length;
    const given = byKeyword ? keywords.get(name) : positional[index];
    if (byKeyword) keywords.delete(name);
    if (given !== undefined) scope.set(name, given);
    else scope.set(name, fallback ? evaluate(fallback, scope) : notGiven(macro, name));
  }

  const caller = keywords.get('caller');
  if (caller !== undefined) scope.set('caller', caller);
  keywords.delete('caller');

  if (uses.varargs) scope.set('varargs', new Tuple(positional.slice(parameters.length)));
  else if (positional.length > parameters.length)
    throw tooManyArguments(parameters.length, positional.length);

  const [stray] = keywords.keys();
  if (uses.kwargs) scope.set('kwargs', new Dict(keywords));
  else if (stray !== undefined)
    throw unexpectedKeyword(
      stray,
      parameters.map(({ name }) => name),
    );
  return scope;
}

function notGiven(macro: MacroDefinition, name: string): Undefined {
  const detail = `The macro "${macro.name}" was called without "${name}". Pass it, or give it a default.`;
  return new Undefined(() => operationError(detail));
}
