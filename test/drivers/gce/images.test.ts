import { describe, expect, it } from 'vitest';
import { names, openAccount, ZONE } from './account.ts';
import { specOf } from './read-keys.ts';

const DEBIAN = 'debian-cloud/debian-12-bookworm-v20260310';
const OLD_DEBIAN = 'debian-12-bookworm-v20250415';
const own = (name, family) => ({ project: 'demo', name, family });

/** The `project/image` that the machine's disk was made from. */
async function bootedFrom(keys, options) {
  const { provision, cloud } = await openAccount({ timings: { instanceMs: 0 }, ...options });
  await provision(keys);
  return cloud.snapshot().disks[0].sourceImage.replace(/.*projects\/|global\/images\//g, '');
}

describe('an image', () => {
  it.each([
    ['debian-12-bookworm-v20260310', DEBIAN],
    ['debian-12', DEBIAN],
    ['debian-12-book', DEBIAN],
    ['debian-cloud/debian-12', DEBIAN],
    ['debian-cloud/debian-12-bookworm', DEBIAN],
    [DEBIAN, DEBIAN],
    ['projects/debian-cloud/global/images/family/debian-12', DEBIAN],
    [
      `https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/${OLD_DEBIAN}`,
      `debian-cloud/${OLD_DEBIAN}`,
    ],
    ['debian-12-bookworm-v2025', `debian-cloud/${OLD_DEBIAN}`],
    ['ubuntu-2204-lts', 'ubuntu-os-cloud/ubuntu-2204-jammy-v20260310'],
    ['rocky-linux-9', 'rocky-linux-cloud/rocky-linux-9-v20260310'],
    ['cos-stable', 'cos-cloud/cos-stable-121-v20260310'],
  ])('written %s is %s', async (image, expected) => {
    expect(await bootedFrom({ image })).toBe(expected);
  });

  it.each([
    ['a name before a family', 'base', [own('base'), own('other', 'base')], 'demo/base'],
    ['a family before a prefix', 'base', [own('base-2'), own('other', 'base')], 'demo/other'],
    ['our family before the public one', 'debian-12', [own('ours', 'debian-12')], 'demo/ours'],
    ['a public family before our prefix', 'debian-12', [own('debian-12-ours')], DEBIAN],
    ['the newest match', 'a', [own('a-v20260201'), own('ab-v20250101')], 'demo/a-v20260201'],
    ['what a path says', 'global/images/family/a', [own('a'), own('b', 'a')], 'demo/b'],
  ])('takes %s', async (_, image, images, expected) => {
    expect(await bootedFrom({ image }, { images, pageSize: 1 })).toBe(expected);
  });

  it("takes the prefix's variant that suits the machine's processor", async () => {
    expect(await bootedFrom({ image: 'debian-12-bookworm', size: 't2a-standard-1' })).toBe(
      'debian-cloud/debian-12-bookworm-arm64-v20260310',
    );
  });

  it("is found in public although the project's own may not be read", async () => {
    const faults = [{ method: 'images.get', status: 403, times: 2 }];
    expect(await bootedFrom({ image: 'debian-12' }, { faults })).toBe(DEBIAN);
  });

  it('warns when it is deprecated, and names its replacement', async () => {
    const { driver } = await openAccount();
    expect(await driver.check(specOf({ image: OLD_DEBIAN }), ZONE)).toEqual([
      `Image ${OLD_DEBIAN} is deprecated. Its replacement is debian-12-bookworm-v20260310.`,
    ]);
  });

  it.each([
    ['debian-99', 'No image or image family "debian-99" is in demo or debian-cloud.'],
    ['debian-12-bookworm-v2024', 'No image or image family'],
    ['projects/debian-cloud/global/images/debian-12', 'No image or image family'],
    ['debian-12-bookworm-v20240110', 'is obsolete. Its replacement is debian-12-bookworm-v2026'],
  ])('written %s is refused before any write', async (image, message) => {
    const { driver } = await openAccount();
    await expect(driver.check(specOf({ image }), ZONE)).rejects.toMatchObject({
      kind: 'not-found',
      message: expect.stringContaining(message),
    });
  });

  it.each([
    [403, 'denied'],
    [503, 'transient'],
  ])('is not called missing when its lookup ends with %i', async (status, kind) => {
    const faults = [{ method: 'images.getFromFamily', status }];
    const { driver } = await openAccount({ faults, images: [own('other', 'base')] });
    await expect(driver.check(specOf({ image: 'base' }), ZONE)).rejects.toMatchObject({ kind });
  });

  it('is looked up once for many machines', async () => {
    const { driver, count } = await openAccount({ images: [own('other', 'base')] });
    const spec = specOf({ image: 'base' });
    await Promise.all(names(20).map((name) => driver.check({ ...spec, name }, ZONE)));
    expect([count('images.getFromFamily'), count('machineTypes.get')]).toEqual([1, 1]);
  });
});
