import { json } from './json.ts';
import { nested } from './nested.ts';
import type { Outputter } from './outputter.ts';
import { yaml } from './yaml.ts';

export const OUTPUTTERS: ReadonlyMap<string, Outputter> = new Map([
  ['nested', nested],
  ['json', json],
  ['yaml', yaml],
]);
