import { json } from './json.ts';
import { nested } from './nested.ts';
import type { Outputter } from './outputter.ts';
import { pprint, raw, txt } from './python.ts';
import { yaml } from './yaml.ts';

export const OUTPUTTERS: ReadonlyMap<string, Outputter> = new Map<string, Outputter>([
  ['nested', nested],
  ['json', json],
  ['yaml', yaml],
  ['txt', txt],
  ['raw', raw],
  ['pprint', pprint],
  ['quiet', { exclusive: false, render: () => '' }],
]);
