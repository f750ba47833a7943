import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, it } from 'vitest';
import { openSite } from '../support/cli.ts';

const CASES = join(import.meta.dirname, '../cases');

/** One test for each folder of test/cases, whose README says what `expect.json` means. */
export function testEveryCase(backend) {
  const folders = readdirSync(CASES, { withFileTypes: true }).filter((one) => one.isDirectory());
  it.each(folders.map(({ name }) => name))('%s', async (name) => {
    const copyOf = join(CASES, name);
    const expected = JSON.parse(readFileSync(join(copyOf, 'expect.json'), 'utf8'));
    const site = await openSite({ copyOf, backend, given: expected.given });

    const { code, stderr } = await site.run(expected.args, { input: 'y\n' });

    expect(code, stderr).toBe(expected.exit);
    for (const text of expected.messageHas ?? []) expect(stderr).toContain(text);
    expectCloud(site.cloud.snapshot(), expected);
    expectOrder(site.cloud.history().instances, expected.before ?? []);
  });
}

function expectCloud(cloud, expected) {
  const addresses = cloud.addresses.map(({ region, name }) => `${basename(region)}/${name}`);
  expect(addresses.sort()).toEqual(expected.addresses.toSorted());
  const names = cloud.instances.map(({ name }) => name);
  expect(names.sort()).toEqual(Object.keys(expected.instances).sort());

  for (const instance of cloud.instances) {
    const { tags, imageFamily, ...wanted } = expected.instances[instance.name];
    const facts = factsOf(instance, cloud);
    expect(facts, instance.name).toMatchObject(wanted);
    if (tags) expect(facts.tags.toSorted()).toEqual(tags.toSorted());
    if (imageFamily) expect(facts.image).toMatch(imagesOfFamily(imageFamily));
  }
}

/** Ubuntu's images leave out the `-lts` of their family. */
const imagesOfFamily = (family) => new RegExp(`^${family.replace(/-lts$/, '')}-([a-z]+-)?v\\d+$`);

function factsOf(instance, { disks, addresses }) {
  const bootDisk = disks.find(({ selfLink }) => selfLink === instance.disks[0].source);
  const zone = basename(instance.zone);
  const ip = instance.networkInterfaces[0].accessConfigs?.[0]?.natIP;
  const reserved = addresses.find(
    ({ address, region }) => address === ip && zone.startsWith(basename(region)),
  );
  return {
    zone,
    machineType: basename(instance.machineType),
    image: basename(bootDisk.sourceImage ?? ''),
    diskSizeGb: Number(bootDisk.sizeGb),
    diskType: basename(bootDisk.type),
    preemptible: instance.scheduling.preemptible,
    canIpForward: instance.canIpForward,
    address: ip ? (reserved?.name ?? 'ephemeral') : null,
    tags: instance.tags.items ?? [],
    labels: instance.labels ?? {},
    metadata: Object.fromEntries(
      (instance.metadata.items ?? []).map((one) => [one.key, one.value]),
    ),
  };
}

function expectOrder(history, pairs) {
  const byName = new Map(history.map((entry) => [entry.name, entry]));
  for (const [first, second] of pairs) {
    const { requestedAt } = byName.get(second);
    expect(byName.get(first).runningAt, `${first} before ${second}`).toBeLessThanOrEqual(
      requestedAt,
    );
  }
}
