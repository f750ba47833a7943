import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fakeClockCloud, instanceBody, names, reasonOf, REGION, uuid, ZONE } from './support.ts';

const INSTANCES = `${ZONE}/instances`;

function fleet(options = {}) {
  const session = fakeClockCloud(options);
  session.cloud.seed({
    addresses: [
      { name: 'ip', region: 'europe-west4', address: '203.0.113.7' },
      { name: 'spare', region: 'europe-west4' },
    ],
    instances: [
      { name: 'web-2', zone: 'europe-west4-a', labels: { role: 'web' }, status: 'TERMINATED' },
      { name: 'db', zone: 'europe-west4-a', tags: ['sql', 'private'], address: 'ip' },
      { name: 'web-1', zone: 'europe-west4-a', labels: { role: 'web' } },
      { name: 'far', zone: 'us-central1-a' },
    ],
  });
  return session;
}

async function pages(get, path, query) {
  const all = [await get(path, query)];
  while (all.at(-1).nextPageToken)
    all.push(await get(path, { ...query, pageToken: all.at(-1).nextPageToken }));
  return all;
}

test.each([
  ['name eq (db|web-1|none)', ['db', 'web-1']],
  ['name eq "web-.*"', ['web-1', 'web-2']],
  ['name eq web', []],
  ['name ne web-\\d', ['db']],
  ['(name eq (web-1|web-2)) (status ne RUNNING)', ['web-2']],
  ['name = db', ['db']],
  ['name=web*', ['web-1', 'web-2']],
  ['(name = "web-2") OR (name = "db")', ['db', 'web-2']],
  ['name = db OR status = TERMINATED', ['db', 'web-2']],
  ['(labels.role = web) AND (status = RUNNING)', ['web-1']],
  ['status = RUNNING AND name = db OR name = web-2', ['db']],
  ['labels.role:*', ['web-1', 'web-2']],
  ['labels.role != web', ['db']],
  ['tags.items = sql', ['db']],
  ['name > web-1', ['web-2']],
  ['deletionProtection = true', []],
])('the filter %s finds %j', async (filter, expected) => {
  const page = await fleet().get(INSTANCES, { filter });
  expect(page.kind).toBe('compute#instanceList');
  expect(names(page.items)).toEqual(expected);
});

test.each([
  { filter: '(name eq db) AND (status = RUNNING)' },
  { filter: 'name eq (?=d)db' },
  { filter: 'name eq a)(b' },
  { filter: '(name = db' },
  { filter: 'nmae = db' },
  { filter: '('.repeat(50_000) },
  { filter: 'name = db', orderBy: 'name' },
  { orderBy: 'status' },
  { maxResults: '-1' },
  { pageToken: 'nonsense' },
])('bad query %# is refused', async (query) => {
  expect((await fleet().get(INSTANCES, query)).error.code).toBe(400);
});

test('any filter gets a list or a 400', async () => {
  const { get } = fleet();
  const word = fc.constantFrom(
    'name',
    'labels.role',
    ' ',
    ' eq ',
    '=',
    '!=',
    ':',
    '(',
    ')',
    '"',
    '*',
    '|',
    '\\',
    '[',
    ' OR ',
    'db',
  );
  const property = fc.asyncProperty(fc.array(word), async (words) => {
    const page = await get(INSTANCES, { filter: words.join('') });
    expect(page.kind ?? page.error.code).toBeOneOf(['compute#instanceList', 400]);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  [{}, ['db', 'web-1', 'web-2', 'far']],
  [{ orderBy: 'creationTimestamp desc' }, ['web-1', 'db', 'web-2', 'far']],
  [{ filter: 'name eq (web-2|far|db)' }, ['db', 'web-2', 'far']],
])('pages of any size hold each item once, with %j', async (query, expected) => {
  const { get } = fleet();
  for (const maxResults of [1, 2, 3, 4, 9]) {
    const all = await pages(get, 'aggregated/instances', { ...query, maxResults });
    const scopes = all.flatMap((page) => Object.values(page.items));
    expect(scopes.flatMap((scope) => names(scope.instances))).toEqual(expected);
    expect(all).toHaveLength(Math.ceil(expected.length / maxResults));
  }
});

test('a page holds at most 500, and an empty one has no items', async () => {
  const { cloud, get } = fakeClockCloud();
  expect(await get(`${REGION}/addresses`)).not.toHaveProperty('items');
  cloud.seed({
    addresses: Array.from({ length: 501 }, (_, n) => ({ name: `ip-${n}`, region: 'europe-west4' })),
  });
  const all = await pages(get, `${REGION}/addresses`, { maxResults: 1000 });
  expect(all.map((page) => page.items.length)).toEqual([500, 1]);
});

test('an address is found by its IP', async () => {
  const { items } = await fleet().get(`${REGION}/addresses`, { filter: 'address = 203.0.113.7' });
  expect(names(items)).toEqual(['ip']);
});

test('an unreachable zone fails a list, unless a partial one is asked for', async () => {
  const { call, get } = fleet({ unreachableZones: ['us-central1-a'] });
  expect(reasonOf(await call('GET', 'aggregated/instances'))).toBe('503 backendError');
  expect(reasonOf(await call('GET', 'zones/us-central1-a/instances/far'))).toBe('503 backendError');
  const page = await get('aggregated/instances', { returnPartialSuccess: true });
  expect(page.unreachables).toEqual(['zones/us-central1-a']);
  expect(page.items['zones/us-central1-a'].warning.code).toBe('UNREACHABLE');
  expect(page.items['zones/us-central1-b'].warning.code).toBe('NO_RESULTS_ON_PAGE');
  expect(page.items[ZONE].instances).toHaveLength(3);
});

test('a field mask drops all that it does not name, the page token too', async () => {
  const { get } = fleet({ pageSize: 1 });
  expect(await get(INSTANCES, { fields: 'items(name,status)' })).toEqual({
    items: [{ name: 'db', status: 'RUNNING' }],
  });
  const page = await get('aggregated/instances', {
    fields: 'nextPageToken,items.zones.instances(name)',
  });
  expect(page.items[ZONE]).toEqual({ instances: [{ name: 'db' }] });
  expect(page).toHaveProperty('nextPageToken');
});

test('operations are listed oldest first, and unconfirmed filters can be ignored or refused', async () => {
  const { cloud, call, get, pass } = fakeClockCloud();
  const targets = async (query) =>
    (await get(`${ZONE}/operations`, query)).items?.map((each) =>
      each.targetLink.split('/').at(-1),
    );
  await call('POST', `${INSTANCES}?requestId=${uuid(1)}`, instanceBody('z'));
  await pass(5000);
  await call('POST', `${INSTANCES}?requestId=${uuid(2)}`, instanceBody('a'));

  expect(await targets({})).toEqual(['z', 'a']);
  expect(await targets({ orderBy: 'creationTimestamp desc' })).toEqual(['a', 'z']);
  expect(await targets({ filter: 'status != DONE' })).toEqual(['a']);
  expect(await targets({ filter: 'status = DONE' })).toEqual(['z']);
  cloud.configure({ unconfirmed: { operationFilters: 'ignore' } });
  expect(await targets({ filter: 'status != DONE' })).toEqual(['z', 'a']);
  cloud.configure({ unconfirmed: { operationFilters: 'refuse', listLagMs: 1000 } });
  expect((await get(`${ZONE}/operations`, { filter: 'status != DONE' })).error.code).toBe(400);
  expect(await targets({ filter: `clientOperationId = "${uuid(1)}"` })).toEqual(['z']);
  expect(await targets({})).toEqual(['z']);
});

test('a family resolves to its current image, while the list shows every release', async () => {
  const { get } = fakeClockCloud();
  const images = 'projects/debian-cloud/global/images';
  expect((await get(`${images}/family/debian-12`)).name).toBe('debian-12-bookworm-v20260310');
  const { items } = await get(images, { filter: 'name eq debian-12-.*' });
  expect(items.map((each) => `${each.architecture} ${each.deprecated?.state}`)).toEqual(
    ['ARM64', 'X86_64'].flatMap((type) => [
      `${type} OBSOLETE`,
      `${type} DEPRECATED`,
      `${type} undefined`,
    ]),
  );
});

test('what the emulator lacks is never mistaken for a missing resource', async () => {
  const { call } = fakeClockCloud();
  expect(reasonOf(await call('GET', 'global/routes/default'))).toBe('400 badRequest');
  expect(reasonOf(await call('GET', 'zones/mars-north1-a/instances/vm'))).toBe('400 invalid');
});
