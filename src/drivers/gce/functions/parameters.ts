/** The kinds of argument that the functions take, and how a function is declared with them. */
import { isIPv4 } from 'node:net';
import type {
  ActionContext,
  Callable,
  FunctionContext,
  Parameter,
} from '../../contract/functions.ts';
import type { GceDriver } from '../driver.ts';
import { RESOURCE_NAME } from '../keys/reader.ts';
import { Project } from './project.ts';

export type Context = FunctionContext<GceDriver> & { project: Project };
export type FunctionParameters = Record<string, Parameter>;

/** `required` is false only where the value may be absent. */
type Typed<Value> = Parameter<Value> & { required: true };
type Defaulted<Value> = Parameter<Value> & { default: string };

export type Arguments<Of extends FunctionParameters> = {
  [Key in keyof Of]: Of[Key] extends Typed<infer Value> | Defaulted<infer Value>
    ? Value
    : ReturnType<Of[Key]['read']>;
};

interface Declaration<Of extends FunctionParameters, Given> {
  parameters: Of;
  readsOnly?: boolean;
  check?(args: Arguments<Of>): void;
  run(args: Arguments<Of>, context: Given & { project: Project }): Promise<unknown>;
}

export function define<
  Of extends FunctionParameters,
  Given extends FunctionContext<GceDriver> = FunctionContext<GceDriver>,
>(declaration: Declaration<Of, Given>): Callable<Given> {
  return {
    ...declaration,
    // The engine has read the arguments with these very parameters.
    run: (args, context) =>
      declaration.run(args as Arguments<Of>, { ...context, project: new Project(context) }),
  };
}

export const defineAction = <Of extends FunctionParameters>(
  declaration: Declaration<Of, ActionContext<GceDriver>>,
) => define(declaration);

export function parameter<Value>(expected: string, read: Parameter<Value>['read']): Typed<Value> {
  return { expected, required: true, read };
}

export function optional<Value>(of: Parameter<Value>): Parameter<Value> {
  return { ...of, required: false };
}

export function withDefault<Value>(of: Parameter<Value>, text: string): Defaulted<Value> {
  return { ...of, required: false, default: text };
}

export const matching = (expected: string, pattern: RegExp) =>
  parameter(expected, (text) => (pattern.test(text) ? text : undefined));

/** Accepts one of the choices, in upper or lower case. */
export const oneOf = <const Choice extends string>(...choices: Choice[]) =>
  parameter(`one of ${choices.join(', ')}`, (text) =>
    choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
  );

export const integer = (least: number, most: number) =>
  parameter(`a whole number from ${least} to ${most}`, (text) =>
    /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined,
  );

export function listOf<Value>(item: Parameter<Value>, expected: string) {
  return parameter(`${expected}, with commas between`, (text, literal) => {
    const parts = new Set(text.split(',').map((part) => part.trim()));
    const items = [...parts].map((part) => item.read(part, literal));
    return items.every((one): one is Value => one !== undefined) ? items : undefined;
  });
}

export const TEXT = parameter('text', (text) => text);
export const NAME = matching(RESOURCE_NAME.advice, RESOURCE_NAME.pattern);
export const REGION = matching('a region, such as europe-west4', /^[a-z]+-[a-z]+\d+$/);
export const ZONE = matching('a zone, such as europe-west4-a', /^[a-z]+-[a-z]+\d+-[a-z\d]+$/);
export const PORT = integer(1, 65_535);
export const IP = parameter('an IPv4 address', (text) => (isIPv4(text) ? text : undefined));

export const FLAG = parameter('true or false', (text) => {
  if (/^(true|yes|enabled)$/i.test(text)) return true;
  return /^(false|no|disabled)$/i.test(text) ? false : undefined;
});

export const CIDR = parameter('an IPv4 range, such as 10.0.0.0/24', (text) => {
  const [, ip = ''] = /^(.+)\/(?:[12]?\d|3[0-2])$/.exec(text) ?? [];
  return isIPv4(ip) ? text : undefined;
});

export const PORT_RANGE = parameter('a port or a range, such as 8000-9000', (text, literal) => {
  const ends = text.split('-').map((end) => PORT.read(end, literal) ?? NaN);
  const [first = NaN, last = first] = ends;
  return ends.length <= 2 && first <= last ? text : undefined;
});
