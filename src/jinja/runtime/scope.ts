import { operationError, quote, suggest, TemplateError } from '../core/errors.ts';
import { Namespace } from '../builtins/globals.ts';
import type { Library } from '../builtins/library.ts';
import { reserve, spend } from '../core/limits.ts';
import { unpack } from '../python/collections.ts';
import { typeName, Undefined, type Value } from '../python/values.ts';
import type { AssignmentTarget } from '../syntax/ast.ts';

const SCOPE_BYTES = 250;
const VARIABLE_BYTES = 64;

/** The variables of a file, a macro call or one turn of a loop. An `if` has none of its own. */
export class VariableScope {
  readonly library: Library;
  private readonly parent: VariableScope | undefined;
  private readonly variables = new Map<string, Value>();
  private kept = false;

  constructor(library: Library, parent?: VariableScope) {
    this.library = library;
    this.parent = parent;
  }

  child(): VariableScope {
    spend(2);
    return new VariableScope(this.library, this);
  }

  own(name: string): Value | undefined {
    return this.variables.get(name);
  }

  ownNames(): Iterable<string> {
    return this.variables.keys();
  }

  get(name: string): Value {
    const value = this.find(name);
    if (value !== undefined) return value;
    this.keep();
    return new Undefined(() => {
      const advice = suggest(name, this.names(), ' Set it first, or add |default(...).');
      return new TemplateError('Undefined variable', `${quote(name)} is not defined.${advice}`);
    });
  }

  set(name: string, value: Value): void {
    if (this.kept && !this.variables.has(name)) reserve(VARIABLE_BYTES);
    this.variables.set(name, value);
  }

  assign(target: AssignmentTarget, value: Value): void {
    if (target.kind === 'name') {
      this.set(target.name, value);
    } else if (target.kind === 'unpack') {
      const items = unpack(value, target.targets.length);
      target.targets.forEach((part, index) => this.assign(part, items[index] ?? null));
    } else {
      const namespace = this.get(target.namespace);
      if (!(namespace instanceof Namespace)) {
        const problem = `"${target.namespace}" is ${typeName(namespace)}, not a namespace.`;
        throw operationError(`${problem} Change a dict with {% do name.update(...) %}.`);
      }
      namespace.values.set(target.name, value);
    }
  }

  /** A scope costs memory only once a value refers to it, and so may outlive its block. */
  keep(): void {
    if (this.kept) return;
    this.kept = true;
    reserve(SCOPE_BYTES + VARIABLE_BYTES * this.variables.size);
    this.parent?.keep();
  }

  private find(name: string, distance = 0): Value | undefined {
    const value = this.variables.get(name);
    if (value === undefined && this.parent) return this.parent.find(name, distance + 1);
    spend(distance >> 2);
    return value;
  }

  private names(): string[] {
    return [...this.ownNames(), ...(this.parent ? this.parent.names() : [])];
  }
}
