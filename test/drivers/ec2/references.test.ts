import { expect, test } from 'vitest';
import { withFleet } from './support.ts';

const web = { userdata: 'db=${cloudctl:db.private_ip}' };

test('a token is not sent again with other user data, once a fact in that has changed', () =>
  withFleet({ db: {} }, async ({ apply, writeMap, cloud, act, instance, callsOf }) => {
    await apply();
    writeMap({ db: {}, web });
    cloud.configure({ faults: [{ method: 'RunInstances', name: 'web', hang: true }] });
    await apply({}, { killAt: 'RunInstances' });

    act('TerminateInstances', { InstanceId: [instance('db').id] });
    writeMap({ db: { internal_ip: '127.31.0.99', availability_zone: 'eu-west-1a' }, web });
    await apply();

    const sent = callsOf('RunInstances').filter(({ name }) => name === 'web');
    const distinct = (key) => new Set(sent.map(({ parameters }) => parameters[key])).size;
    expect([distinct('UserData'), distinct('ClientToken')]).toEqual([2, 2]);
    expect(instance('web').state).toBe('running');
  }));
