/** The kinds of argument that are GCE's own, and how a function is declared. */
import { isIPv4 } from 'node:net';
import type { ActionContext, Callable, FunctionContext } from '../../contract/functions.ts';
import {
  integer,
  matching,
  parameter,
  type Arguments,
  type FunctionParameters,
} from '../../kit/parameters.ts';
import type { GceDriver } from '../driver.ts';
import { RESOURCE_NAME } from '../keys/reader.ts';
import { Project } from './project.ts';

export type Context = FunctionContext<GceDriver> & { project: Project };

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

export const NAME = matching(RESOURCE_NAME.advice, RESOURCE_NAME.pattern);
export const REGION = matching('a region, such as europe-west4', /^[a-z]+-[a-z]+\d+$/);
export const ZONE = matching('a zone, such as europe-west4-a', /^[a-z]+-[a-z]+\d+-[a-z\d]+$/);
export const PORT = integer(1, 65_535);
export const IP = parameter('an IPv4 address', (text) => (isIPv4(text) ? text : undefined));

export const CIDR = parameter('an IPv4 range, such as 10.0.0.0/24', (text) => {
  const [, ip = ''] = /^(.+)\/(?:[12]?\d|3[0-2])$/.exec(text) ?? [];
  return isIPv4(ip) ? text : undefined;
});

export const PORT_RANGE = parameter('a port or a range, such as 8000-9000', (text, literal) => {
  const ends = text.split('-').map((end) => PORT.read(end, literal) ?? NaN);
  const [first = NaN, last = first] = ends;
  return ends.length <= 2 && first <= last ? text : undefined;
});
