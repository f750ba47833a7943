import { expect, it } from 'vitest';
import { configure, machine, take } from './support.ts';

const machines = [
  machine('a', { labels: { role: 'db', gpu: '' }, tags: ['x', 'y'] }),
  machine('b', { publicIps: [] }),
];
const withRules = (inventory, more) =>
  take({ main: JSON.stringify({ inventory }), machines, ...more });

it('composes variables that groups see, and skips a host that lacks a fact', async () => {
  const { json, warnings } = await withRules({
    compose: { role: 'labels.role | upper', count: 'tags | length', nat: '[public_ip]' },
    groups: { databases: "role == 'DB'", tagged: 'tags', up: "'state_running' in group_names" },
  });
  const { a, b } = json._meta.hostvars;
  expect(a).toMatchObject({ role: { __ansible_unsafe: 'DB' }, count: 2 });
  expect([b.role, b.nat, b.count]).toEqual([undefined, undefined, 0]);
  expect([json.databases, json.tagged, json.up].map(({ hosts }) => hosts.join())).toEqual([
    'a',
    'a',
    'a,b',
  ]);
  expect(warnings).toEqual([]);
});

it.each([
  [{ key: 'labels.role', prefix: 'r' }, {}, ['r_db']],
  [{ key: 'labels.role' }, {}, ['_db']],
  [{ key: 'labels.role' }, { leading_separator: false }, ['db']],
  [{ key: 'tags', prefix: 't', separator: '' }, {}, ['tx', 'ty']],
  [{ key: 'labels', prefix: 'l' }, {}, ['l_role_db', 'l_gpu_']],
  [{ key: 'labels', prefix: 'l', trailing_separator: false }, {}, ['l_role_db', 'l_gpu']],
  [{ key: 'labels', prefix: 'l', default_value: 'on' }, {}, ['l_role_db', 'l_gpu_on']],
  [{ key: 'labels.gpu', prefix: 'g', default_value: 'on' }, {}, ['g_on']],
  [{ key: 'labels.gpu', prefix: 'g' }, {}, undefined],
])('names keyed groups as Ansible does: %j %j', async (rule, options, names) => {
  const { json } = await withRules({
    keyed_groups: [{ ...rule, parent_group: 'made' }],
    ...options,
  });
  expect(json.made?.children).toEqual(names);
});

it.each([
  ['groups: {g: "name =="}', 'but found the end of the expression'],
  ['groups: {g: "false and name | uper"}', 'Did you mean "upper"'],
  ['groups: {g: "name.startwith(\'a\')"}', 'Did you mean "startswith"'],
  ['groups: {g: "lables.role is defined"}', 'Did you mean "labels"'],
  ['groups: {g: name.first}', 'has no keys'],
  ['groups: {g: "{{ name }}"}', 'without "{{"'],
  ['groups: {g: "name }} {{ id"}', 'one expression'],
  ['groups: {my-group: name}', 'cannot name a group'],
  ['compose: {one: name, two: one}', 'cannot see another'],
  ['keyed_groups: [{prefix: p}]', 'needs a "key"'],
  ['keyed_groups: [{key: name, prefx: p}]', 'Did you mean "prefix"'],
  ['keyed_groups: {key: name}', 'must be a list'],
])('refuses %s at its line, with no host', (line, problem) => {
  const { configuration, errors } = configure({ main: `inventory:\n  ${line}\n` });
  expect([...errors, ...configuration.checkInventory([])]).toMatchObject([
    { detail: expect.stringContaining(problem), at: { file: 'cloud', line: 2 } },
  ]);
});

it.each([
  [{ groups: { g: 'name + 1' } }, /This concerns a, b\./],
  [{ groups: { g: 'labels.role' }, strict: true }, /no "role".*This concerns b\./],
  [{ compose: { big: 'range(10**8) | list' } }, /needs more than/],
  [{ keyed_groups: [{ key: 'tags | length' }] }, /add \|string/],
  [{ keyed_groups: [{ key: "['x-y', 'x.y']" }] }, /would merge/],
  [{ keyed_groups: [{ key: "'p'", parent_group: '_p' }] }, /inside itself/],
  [{ keyed_groups: [{ key: "'meta'" }] }, /keeps the name/],
])('fails the inventory for %j', async (rules, problem) => {
  expect((await withRules(rules)).problems).toEqual([expect.stringMatching(problem)]);
});

it('warns of a label that no host has', async () => {
  const { warnings } = await withRules({ groups: { g: "labels.rol == 'db'" } });
  expect(warnings).toEqual([expect.stringMatching(/^cloud:1: No host has.*Did you mean "role"/)]);
});

it("knows a map's own variables, and under host_vars those of any map", async () => {
  const map = [{ a: { host_vars: { rack: 'r1' } } }, 'b'];
  expect((await withRules({ groups: { g: 'rack' } }, { map })).json.g.hosts).toEqual(['a']);
  expect((await withRules({ groups: { g: 'rack' } })).problems[0]).toContain('host_vars.rack');
  expect((await withRules({ groups: { g: 'host_vars.rack' } })).errors).toBeUndefined();
});
