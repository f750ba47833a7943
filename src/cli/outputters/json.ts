import type { Outputter } from './outputter.ts';

export const json: Outputter = {
  exclusive: true,
  render: (result) => `${JSON.stringify(result, undefined, 4)}\n`,
};
