/** The kinds of argument that any cloud's functions take. */
import type { Parameter } from '../contract/functions.ts';

export type FunctionParameters = Record<string, Parameter>;

/** `required` is false only where the value may be absent. */
type Typed<Value> = Parameter<Value> & { required: true };
type Defaulted<Value> = Parameter<Value> & { default: string };

export type Arguments<Of extends FunctionParameters> = {
  [Key in keyof Of]: Of[Key] extends Typed<infer Value> | Defaulted<infer Value>
    ? Value
    : ReturnType<Of[Key]['read']>;
};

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

export const FLAG = parameter('true or false', (text) => {
  if (/^(true|yes|enabled)$/i.test(text)) return true;
  return /^(false|no|disabled)$/i.test(text) ? false : undefined;
});
