import { expect, it } from 'vitest';
import { withLaggingFleet } from './support.ts';

const kindsOf = ({ actions }) => actions.map(({ kind }) => kind);

it('moves an Elastic IP between running machines, and swaps two', () =>
  withLaggingFleet(
    { a: { external_ip: 'front' }, b: { external_ip: 'ephemeral' } },
    async ({ apply, plan, writeMap, truth, instance }) => {
      const holders = () =>
        Object.fromEntries(
          truth().addresses.map(({ name, instanceId }) => [
            name,
            truth().instances.find(({ id }) => id === instanceId)?.name,
          ]),
        );
      await apply();
      writeMap({ a: { external_ip: 'ephemeral' }, b: { external_ip: 'front' } });
      expect(await apply({ update: true })).toEqual({ a: 'existing', b: 'existing' });
      expect(holders()).toEqual({ front: 'b' });
      expect(instance('a').publicIp).toBeDefined();
      expect(kindsOf(await plan({ update: true }))).toEqual(['keep', 'keep']);

      writeMap({ a: { external_ip: 'back' }, b: { external_ip: 'front' } });
      await apply({ update: true });
      writeMap({ a: { external_ip: 'front' }, b: { external_ip: 'back' } });
      expect(await apply({ update: true })).toEqual({ a: 'existing', b: 'existing' });
      expect(holders()).toEqual({ front: 'a', back: 'b' });
    },
  ));

it('passes an address to a renamed machine, and does not release it with the old one', () =>
  withLaggingFleet(
    { db: {}, old: { external_ip: 'front', delete_address: true } },
    async ({ apply, writeMap, truth, instance }) => {
      await apply();
      const [{ id }] = truth().addresses;
      writeMap({ db: {}, young: { external_ip: 'front', delete_address: true } });
      expect(await apply({ prune: true })).toMatchObject({ young: 'created', old: 'destroyed' });
      expect(truth().addresses).toMatchObject([{ id, instanceId: instance('young').id }]);
    },
  ));

it('carries the address and the kept volumes through a reorder, an addition and a replacement', () => {
  const volumes = [
    { device: '/dev/sdf', size: 100 },
    { device: '/dev/sdg', size: 20 },
  ];
  return withLaggingFleet(
    { db: { external_ip: 'front', volumes } },
    async ({ apply, writeMap, truth, instance }) => {
      const attached = () =>
        truth()
          .volumes.filter(({ sizeGb }) => sizeGb > 8)
          .map(({ id, sizeGb, attachment }) => [sizeGb, id, attachment?.device])
          .toSorted(([one], [other]) => one - other);
      await apply();
      const edited = [{ device: '/dev/sdh', size: 30 }, ...volumes.toReversed()];
      writeMap({ db: { external_ip: 'front', volumes: edited } });
      expect(await apply({ update: true })).toEqual({ db: 'existing' });
      const before = attached();
      expect(before.map(([, , device]) => device)).toEqual(['/dev/sdg', '/dev/sdh', '/dev/sdf']);

      writeMap({ db: { external_ip: 'front', volumes: edited, image: 'debian-13-amd64-*' } });
      expect(await apply({ replace: true })).toEqual({ db: 'created' });
      expect(attached()).toEqual(before);
      expect(truth().instances).toHaveLength(1);
      expect(truth().addresses).toMatchObject([{ instanceId: instance('db').id }]);
    },
  );
});
