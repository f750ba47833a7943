import { isGlob } from '../base/glob.ts';
import { machinesNamed } from '../config/references/bind.ts';
import {
  formatReference,
  hasMark,
  parseText,
  type TextPart,
  type Reference,
} from '../config/references/syntax.ts';
import type { References } from '../config/model/spec.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import { UNKNOWN } from './drift.ts';
import { factsOf } from './facts.ts';

/** What references can know of one machine, as plain data. */
export interface FactSheet {
  facts: Record<string, unknown>;
  /** This says why the machine may have addresses that `facts` lack. */
  unknownAddresses?: string;
}

export const factSheetOf = (machine: Machine): FactSheet => ({
  facts: factsOf(machine),
  unknownAddresses: machine.unreachable ?? machine.unknownAddresses?.reason,
});

export interface Scope {
  /** `references.machines` of the spec that the value comes from. */
  machines?: References['machines'];
  /** Returns undefined for a machine that does not exist. */
  read(name: string): FactSheet | undefined;
  /** Tells a plan whether the run may yet change that fact, which is then given as unknown. */
  isUnsettled?(name: string, fact: string): boolean;
}

export interface ResolveOptions {
  /** `data`, the default, lets a whole value become a list. `shell` is text that a shell reads. */
  as?: 'data' | 'text' | 'shell';
  /** Replaces each value that was rewritten, for a caller that must set the cloud's text apart. */
  mark?: (resolved: unknown, written: string) => unknown;
}

/** The message names the reference, and never the text around it. */
export class UnresolvedReference extends Error {
  override readonly name = 'UnresolvedReference';
  /** This is set when the cause is that this machine does not exist. */
  readonly absentMachine?: string;

  constructor(message: string, absentMachine?: string) {
    super(message);
    this.absentMachine = absentMachine;
  }
}

const ADDRESS_FIELD = /_ips?$|^ipv6$/;
/** These mean nothing to a shell, whether they stand in quotes or not. */
const INERT_IN_SHELL = /^[\p{L}\p{N}_.,:@%+=/-]*$/u;

/**
 * A copy of plain data with its references replaced and its escapes undone, in one pass: a fact is
 * never searched for references. Throws UnresolvedReference.
 */
export function resolveReferences(
  value: unknown,
  scope: Scope,
  options: ResolveOptions = {},
): unknown {
  if (typeof value === 'string') return hasMark(value) ? resolveText(value, scope, options) : value;
  if (typeof value !== 'object' || value === null) return value;
  const resolve = (item: unknown) => resolveReferences(item, scope, options);
  if (Array.isArray(value)) return value.map(resolve);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
}

function resolveText(text: string, scope: Scope, { as = 'data', mark }: ResolveOptions): unknown {
  const parts = parseText(text);
  const [first] = parts;
  const resolved =
    as === 'data' && parts.length === 1 && first !== undefined
      ? valueOf(first, scope)
      : parts.map((part) => textOf(part, scope, as === 'shell')).join('');
  return mark ? mark(resolved, text) : resolved;
}

function textOf(part: TextPart, scope: Scope, isForShell: boolean): string {
  const text = [valueOf(part, scope)].flat(2).join(',');
  if (!isForShell || typeof part === 'string' || 'problem' in part) return text;
  if (INERT_IN_SHELL.test(text)) return text;
  throw new UnresolvedReference(
    `${formatReference(part)} holds characters that a shell would act on. Pass it in "script_env".`,
  );
}

function valueOf(part: TextPart, scope: Scope): unknown {
  if (typeof part === 'string') return part;
  if ('problem' in part) throw new UnresolvedReference(`A reference is malformed. ${part.problem}`);
  const names = machinesNamed(scope.machines ?? {}, part.name);
  if (names.length === 0) {
    throw new UnresolvedReference(`${formatReference(part)} names no machine of the map.`);
  }
  const values = names.map((name) => factOf(name, part, scope));
  return isGlob(part.name) ? values : values[0];
}

function factOf(name: string, reference: Reference, scope: Scope): unknown {
  const { path } = reference;
  if (scope.isUnsettled?.(name, path[0] ?? '')) return UNKNOWN;
  const lack = (why: string) => `${formatReference(reference)} has no value: ${why}`;
  const sheet = scope.read(name);
  if (!sheet) throw new UnresolvedReference(lack(`${name} does not exist.`), name);

  const { facts, unknownAddresses } = sheet;
  const value = path.reduce<unknown>(childOf, facts);
  const key = path.join('.');
  if (ADDRESS_FIELD.test(path[0] ?? '') && typeof value !== 'string') {
    // A list that may lack an address must not pass for the whole list.
    if (unknownAddresses) {
      const why = `the addresses of ${name} are unknown, and so is its "${key}". ${unknownAddresses}`;
      throw new UnresolvedReference(lack(why));
    }
    const { state } = facts;
    const isEmpty = !Array.isArray(value) || value.length === 0;
    if (isEmpty && typeof state === 'string' && state !== 'running') {
      throw new UnresolvedReference(lack(`${name} has no "${key}". Its state is ${state}.`));
    }
  }
  if (value === undefined) throw new UnresolvedReference(lack(`${name} has no "${key}".`));
  return value;
}

function childOf(parent: unknown, key: string): unknown {
  if (typeof parent !== 'object' || parent === null || !Object.hasOwn(parent, key))
    return undefined;
  return (parent as Record<string, unknown>)[key];
}
