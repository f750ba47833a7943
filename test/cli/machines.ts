import { machineWithId } from '../../src/app/api/run.ts';

export const target = (name, provider = 'gce') => ({ name, provider, driver: 'gce', account: 'a' });

export const cloudMachine = (name, fields = {}) => ({
  id: '42',
  name,
  location: 'europe-west4-a',
  state: 'running',
  size: 'e2-micro',
  image: 'debian-12',
  publicIps: ['203.0.113.7'],
  privateIps: ['10.164.0.2'],
  extra: {},
  ...fields,
});

export const runMachine = (name, status, fields = {}) =>
  machineWithId({
    id: name,
    target: target(name),
    goal: 'create',
    status,
    stepsDone: [],
    warnings: [],
    unusedAddresses: [],
    notes: [],
    ...fields,
  });
