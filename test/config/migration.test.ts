import { expect, it } from 'vitest';
import { loadConfiguration } from '../../src/config/load.ts';
import { dialects } from '../../src/drivers/builtin.ts';
import { runCli } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

const PROVIDER = 'gce:\n  driver: gce\n  project: demo\n';
/** Touches no difference. What is added to it begins at line 7. */
const PROFILE = `web:
  provider: gce
  location: europe-west4-a
  size: e2-micro
  image: debian-12-bookworm-v20260101
  deploy: False
`;
const DEPLOYED = PROFILE.replace('deploy: False', 'ssh_username: ops');

const siteWith = (files) =>
  scratchDirectory({ 'cloud.providers': PROVIDER, 'cloud.profiles': PROFILE, ...files });

async function notesOn(files) {
  const cwd = siteWith(files);
  const configuration = loadConfiguration({ directory: cwd, cwd, env: {}, dialects });
  const map = 'map' in files ? 'map' : undefined;
  const diagnostics = map
    ? configuration.readMap(map).diagnostics
    : configuration.diagnostics('everything');
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  const notes = await configuration.differences(map, diagnostics);
  return notes.flatMap(({ summary, places }) =>
    places.map(({ file, line }) => `${file}:${line} ${summary}`),
  );
}

it('says nothing of files that touch no difference', async () => {
  expect(await notesOn({})).toEqual([]);
  expect(await notesOn({ map: 'web: [a, b]' })).toEqual([]);
});

it.each([
  ['delete_boot_pd: True', 'The boot disk is deleted as asked'],
  ['volumes: [{size: 10}]', 'Volumes are made'],
  ['external_ip: vpn1', 'A failed create releases its new address'],
  ['inline_script: [date]', 'A failing inline_script fails the machine'],
  ['file_transport: scp', 'Key has no effect'],
])('notes %s at its line', async (line, summary) => {
  expect(await notesOn({ 'cloud.profiles': `${PROFILE}  ${line}\n` })).toEqual([
    `cloud.profiles:7 ${summary}`,
  ]);
});

it.each([
  ['known_hosts_file: hosts', 'Host keys are checked'],
  ['script: mine', 'A failed deploy is tried again'],
  ['file_map: {a: /etc/a}', 'file_map leaves directories to their owners'],
  ['ssh_gateway: bastion', 'The jump host is used'],
  ['ssh_connect_timeout: 60', 'ssh_connect_timeout takes effect'],
  ['script_args: -P', 'Typed flags win'],
  ['minion: {local_master: True}', 'local_master concerns this machine alone'],
])('notes %s only where deploy is on', async (line, summary) => {
  expect(await notesOn({ 'cloud.profiles': `${DEPLOYED}  ${line}\n` })).toContain(
    `cloud.profiles:7 ${summary}`,
  );
  expect(await notesOn({ 'cloud.profiles': `${PROFILE}  ${line}\n` })).toEqual([]);
});

it.each(['external_ip: None', 'external_ip: Ephemeral', 'delete_boot_pd: False', 'tags: [a]'])(
  'adds nothing for %s, which is unchanged or has a warning',
  async (line) => {
    expect(await notesOn({ 'cloud.profiles': `${PROFILE}  ${line}\n` })).toEqual([]);
  },
);

it('notes the shapes of the main file, providers and profiles', async () => {
  const notes = await notesOn({
    cloud: 'enable_hard_maps: True\nupdate_cachedir: True\ndiff_cache_events: False\n',
    'cloud.providers': `${PROVIDER}  minion: {master: a}
other:
  extends: gce:gce
  minion: {master: b}
  service_account_private_key: ''
aws: {driver: linode}
`,
    'cloud.profiles': `${PROFILE}big: {extends: medium}
medium: {extends: web}
old: {provider: aws}
exact: {provider: 'gce:gce', deploy: False}
`,
  });
  expect(notes.sort()).toEqual([
    'cloud.profiles:10 The profile now exists',
    'cloud.profiles:7 The profile inherits more',
    'cloud.profiles:9 The profile cannot be used',
    'cloud.providers:1 A provider named "gce" lends no keys',
    'cloud.providers:6 The parent provider keeps its own values',
    'cloud.providers:8 The credential may be another',
    'cloud:1 --hard is stricter',
    'cloud:2 Key has no effect',
  ]);
});

it('notes what a map uses, and no other profile', async () => {
  const notes = await notesOn({
    'cloud.profiles': `${PROFILE}unused: {extends: web, image: debian-12}\n`,
    more: 'web: [c]',
    map: `include: more
web:
  - a: {name: alpha}
  - b:
      requires: [a]
      provider: gce:gce
`,
  });
  expect(notes.sort()).toEqual([
    'map:1 The include takes effect',
    'map:3 The machine is sought under its "name"',
    'map:5 Requirements are waited for',
    "map:6 The entry's provider is used",
  ]);
});

it('has nothing to say of a layout that salt-cloud never read', async () => {
  const cwd = scratchDirectory({ 'providers/gce.yml': PROVIDER, 'profiles/web.yml': DEPLOYED });
  const configuration = loadConfiguration({ directory: cwd, cwd, env: {}, dialects });
  expect(await configuration.differences(undefined, [])).toEqual([]);
});

it('prints one note for a difference, however many lines it concerns', async () => {
  const entries = Array.from({ length: 12 }, (_, n) => `  - m${n}: {image: debian-12}\n`);
  const cwd = siteWith({ map: `web:\n${entries.join('')}` });
  const { code, stdout } = await runCli('validate -m map', { cwd });
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /^map:2: note: The image may be another\n.*\n {2}Also at map:3, .*map:11, and 2 more\.\nmap is valid/,
  );
});
