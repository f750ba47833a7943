import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { headlines, load, problemsOf, readMap, specsOf } from './support.ts';

const providers = (text) => ({ 'providers/x.yml': text });
const profiles = (text) => ({ 'profiles/x.yml': text });

describe('providers', () => {
  test('extend each other in any order without changing the parent', () => {
    const files = providers(`
a.eu: {extends: "b:toy", metadata: {x: child}}
b: {extends: lab, project: other, key_file: ~/k, metadata: {x: parent, y: kept}}`);
    const specs = specsOf('web: {one: {provider: "a.eu:toy"}, two: {provider: b}}', files);
    expect(specs).toMatchObject([
      { provider: 'a.eu', account: 'toy/other', settings: { metadata: { x: 'child', y: 'kept' } } },
      { provider: 'b', settings: { metadata: { x: 'parent' } } },
    ]);
    expect(load(files).providers[1].connection.keyFile).toBe(join(homedir(), 'k'));
  });

  test('may share an alias, which then means its first driver', () => {
    const files = providers('both: [{driver: linode}, {driver: toy, project: p}]');
    expect(problemsOf('web: {a: {provider: "both:toy"}}', files)).toEqual([
      'warning Providers skipped',
    ]);
    expect(problemsOf('web: {a: {provider: both}}', files)).toContain(
      'map.yml:1 error Unknown driver',
    );
  });

  test('may not repeat a driver under one alias', () => {
    const files = providers('both:\n- {driver: toy, project: p}\n- {driver: toy, project: q}');
    expect(problemsOf('web: [a]', files)).toEqual(['providers/x.yml:3 error Duplicate provider']);
  });

  test('may stand in the main file, but not in both places', () => {
    const cloud = 'providers: {lab: {driver: toy, project: old}}';
    expect(specsOf('web: [a]', { cloud, 'providers/toy.yml': '' })[0].account).toBe('toy/old');
    expect(problemsOf('web: [a]', { cloud })).toEqual(['cloud:1 error Providers in two places']);
  });

  test('that cannot be used are listed, and fail only the commands that need them', () => {
    const configuration = load({
      cloud: 'LINODE.id: x\nLINODE.key: y',
      ...providers('old: {provider: toy}\nbare: {driver: toy}\nuser: root'),
    });
    expect(configuration.unusableProviders).toEqual([
      { alias: 'old', reason: 'invalid' },
      { alias: 'bare', driver: 'toy', reason: 'invalid' },
      { alias: 'linode', driver: 'linode', reason: 'unknown-driver', isForeign: true },
    ]);
    const severities = (diagnostics) => diagnostics.map(({ severity }) => severity);
    expect(severities(configuration.readProfile('web', ['a']).diagnostics)).toEqual([
      'warning',
      'warning',
      'warning',
    ]);
    expect(severities(configuration.diagnostics('providers'))).toEqual([
      'warning',
      'error',
      'error',
    ]);
  });

  test('may lack keys when they are only there to be extended', () => {
    const files = providers('base: {driver: toy}\nreal: {extends: base, project: p}');
    expect(load(files).diagnostics('everything')).toEqual([]);
    expect(problemsOf('web: {a: {provider: base}}', files)).toEqual([
      'providers/x.yml:1 error Missing key',
    ]);
  });

  test('take account keys from the main file, and never from a profile or map', () => {
    const files = {
      cloud: 'project: shared',
      'providers/toy.yml': '',
      'cloud.providers': 'lab: {driver: toy}',
      ...profiles('db: {extends: web, project: p}'),
    };
    const { specs, diagnostics } = readMap('db: {a: {project: q}}', files);
    expect(specs[0].account).toBe('toy/shared');
    expect(headlines(diagnostics)).toEqual([
      'cloud:1 warning Setting now takes effect',
      'map.yml:1 warning Key has no effect',
      'profiles/x.yml:1 warning Key has no effect',
    ]);
  });
});

describe('profiles', () => {
  test('extend each other in any order', () => {
    const files = profiles('c: {extends: b, tags: [c]}\nb: {extends: web, cores: 2, tags: [b]}');
    expect(specsOf('c: [a]', files)[0].settings).toEqual({ size: 'small', cores: 2, tags: ['c'] });
  });

  test.each([
    ['db: {extends: wbe}', 'Unknown parent', '"wbe"'],
    ['db: {extends: b}\nb: {extends: db}', 'Loop of extends', 'db -> b -> db'],
    ['db: {provider: lap}', 'Unknown provider', '"lap". Did you mean "lab"?'],
    ['db: small', 'Wrong type', 'must be a mapping'],
    [`db: {extends: web, tags: '["a" 1]'}`, 'Malformed literal', 'character 6'],
    ['db: {extends: web, cores: 1.5}', 'Wrong type', 'whole number'],
    ['db: {extends: web, metadata: {a: [b]}}', 'Wrong type', '"a" of "metadata"'],
  ])('the fault in %j is an error only where the profile is used', (text, summary, words) => {
    const files = profiles(text);
    const fault = {
      summary,
      detail: expect.stringContaining(words),
      at: { file: 'profiles/x.yml', line: 1 },
    };
    expect(readMap('db: [a, b]', files).diagnostics).toMatchObject([
      { ...fault, severity: 'error' },
    ]);
    expect(readMap('web: [a]', files).diagnostics).toMatchObject([
      { ...fault, severity: 'warning' },
    ]);
    expect(load(files).diagnostics('everything')).toMatchObject([{ ...fault, severity: 'error' }]);
  });

  test('may leave keys to the map, and a gap is reported once', () => {
    const files = profiles('db: {provider: lab, location: north}');
    expect(load(files).diagnostics('everything')).toEqual([]);
    expect(readMap('db:\n- a: {size: x}\n- b\n- c\n- d', files).diagnostics).toMatchObject([
      {
        at: { file: 'map.yml', line: 3 },
        detail: 'Set "size". This concerns "b" and 2 more of profile "db".',
      },
    ]);
  });

  test('are blamed for their own entry in a mapping that the map adds to', () => {
    const files = profiles('db:\n  extends: web\n  metadata:\n    a: hey!');
    expect(problemsOf('db:\n- a: {metadata: {b: c}}\n- b: {metadata: {b: d}}', files)).toEqual([
      'profiles/x.yml:4 error Too loud',
    ]);
  });

  test('may have deploy keys, while other keys warn', () => {
    const { specs, diagnostics } = readMap(
      'db: [a]',
      profiles('db: {extends: web, minion: {master: m1}, script: s1, sise: x}'),
    );
    expect(specs[0].deployment.install).toMatchObject({
      minion: { master: 'm1' },
      script: { name: 's1' },
    });
    expect(diagnostics).toMatchObject([
      { severity: 'warning', detail: expect.stringContaining('Did you mean "size"?') },
    ]);
  });

  test('can be described for a destroy', () => {
    const configuration = load(profiles('db: {provider: lab, wipe: true}\nlost: {provider: gone}'));
    expect(configuration.describeProfile('db')).toMatchObject({
      provider: { alias: 'lab' },
      onDestroy: { deleteBootDisk: true },
    });
    expect(configuration.describeProfile('lost')).toBeUndefined();
    expect(configuration.describeProfile('constructor')).toBeUndefined();
  });
});

describe('the merge order', () => {
  const files = {
    cloud: 'metadata: {a: main, b: main, c: main, d: main, e: main}\ncores: 4\nname: x',
    'providers/toy.yml': 'lab: {driver: toy, project: p, metadata: {b: provider, c: provider}}',
    ...profiles('db: {extends: web, deploy: true, metadata: {c: profile, d: profile}}'),
    'map.yml': 'db: [{a: {metadata: {d: own, e: own}, deploy: true}}, b]',
  };
  const flags = { deploy: false, location: undefined, metadata: { e: 'flag' } };

  test('is the same for a map and a profile, and nothing leaks between machines', () => {
    const configuration = load(files);
    const [fromMap, other] = configuration.readMap('map.yml', { flags }).specs;
    const overrides = { metadata: { d: 'own', e: 'own' } };
    const [fromProfile] = configuration.readProfile('db', ['a'], { flags, overrides }).specs;
    expect(fromMap).toMatchObject({
      name: 'a',
      deploy: false,
      locations: ['north'],
      settings: {
        cores: 4,
        metadata: { a: 'main', b: 'provider', c: 'profile', d: 'own', e: 'flag' },
      },
    });
    expect(fromProfile).toEqual({ ...fromMap, at: { file: 'profiles/x.yml', line: 1, column: 1 } });
    expect(other.settings.metadata.d).toBe('profile');
  });

  test('warns of a main key that salt-cloud ignored in maps, when it has an effect', () => {
    const cloud = 'size: big\ntags: [a]\nspot: true';
    const files = { cloud, 'cloud.profiles': 'db: {extends: web}' };
    expect(problemsOf('db: [a]', files)).toEqual(['cloud:2 warning Setting now takes effect']);
    expect(load(files).readProfile('db', ['a']).diagnostics).toEqual([]);
  });

  test('has no such warning in the short layout, which salt-cloud never read', () => {
    const files = { cloud: 'tags: [a]\nproject: p', 'providers/toy.yml': 'lab: {driver: toy}' };
    expect(specsOf('web: [a]', files)).toMatchObject([
      { account: 'toy/p', settings: { tags: ['a'] } },
    ]);
  });

  test.each([
    [`'{"a": "1"}'`, `'{"b": "2"}'`, { b: '2' }],
    ['{a: 1}', `'{"b": "2"}'`, { b: '2' }],
    [`'{"a": "1"}'`, '{b: 2}', { a: '1', b: '2' }],
    ['{a: 1}', 'null', undefined],
    ['{a: 1.10}', '{b: no, c: True, d: 0644}', { a: '1.10', b: 'no', c: 'true', d: '0644' }],
  ])('puts %s under %s', (lower, higher, expected) => {
    const [spec] = specsOf(
      `db: {a: {metadata: ${higher}}}`,
      profiles(`db: {extends: web, metadata: ${lower}}`),
    );
    expect(spec.settings.metadata).toEqual(expected);
  });

  test('does not hide a malformed literal under a mapping', () => {
    const malformed = profiles(`db: {extends: web, metadata: '{a'}`);
    expect(problemsOf('db: {a: {metadata: {b: c}}}', malformed)).toEqual([
      'profiles/x.yml:1 error Malformed literal',
    ]);
  });
});

describe('a request by profile', () => {
  const cyclic = {};
  cyclic.metadata = cyclic;

  test.each([
    ['wev', ['a'], {}, 'error Unknown profile'],
    ['web', [], {}, 'error No machines'],
    ['web', ['a', 'a'], {}, 'error Duplicate machine'],
    ['web', ['a'], { mapId: 'A B' }, 'error Invalid map id'],
    ['web', ['a'], { overrides: { cores: 'many' } }, 'error Wrong type'],
    ['web', ['a'], { overrides: cyclic }, 'error Nested too deeply'],
    [
      'web',
      ['a', 'b'],
      { overrides: { ip: 'door' } },
      'profiles/web.yml:1 error Address claimed twice',
    ],
  ])('is refused: case %#', (profile, names, options, headline) => {
    expect(headlines(load().readProfile(profile, names, options).diagnostics)).toEqual([headline]);
  });
});
