import { readFileSync } from 'node:fs';
import { ACCESS_KEY, ACCOUNT } from '../../../src/emulator/ec2/model/options.ts';

const { Statement } = JSON.parse(
  readFileSync(new URL('../../../docs/ec2-policy.json', import.meta.url), 'utf8'),
);

/** Returns the actions of those statements of the shipped policy. */
export const allowedBy = (...ids) =>
  Statement.filter(({ Sid }) => ids.includes(Sid))
    .flatMap(({ Action }) => Action)
    .sort();

export const POLICY = allowedBy(...Statement.map(({ Sid }) => Sid));

/** Returns the emulator's options under which its usual key may do only this. */
export const limitedTo = (actions) => ({
  credentials: { [ACCESS_KEY]: { account: ACCOUNT, actions } },
});
