/** Holds the manual to the code, in both directions. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { describe, expect, it } from 'vitest';
import { saltCommand } from '../../src/cli/salt/flags.ts';
import { SUBCOMMANDS } from '../../src/cli/subcommands.ts';
import { COMMON_MACHINE_KEYS, MAIN_KEYS, STRUCTURE_KEYS } from '../../src/config/keys/names.ts';
import { dialects, drivers } from '../../src/drivers/builtin.ts';
import { actionsOf, functionsOf } from '../../src/app/functions/functions.ts';
import { CATALOGUE } from '../../src/events/catalogue.ts';
import { ROOT } from '../support/cli.ts';
import { pageOf, PAGES, spansOf } from './pages.ts';

const missingFrom = (known, wanted) => [...new Set(wanted)].filter((one) => !known.includes(one));
const flagsIn = (text) => text.match(/(?<![\w-])--?[a-zA-Z][\w-]*/g) ?? [];

const commands = new Map([['', saltCommand()]]);
for (const subcommand of SUBCOMMANDS) {
  commands.set(subcommand.name, (await subcommand.load()).define());
}

/** The spellings of each flag that the help shows, or with `hidden` of every flag. */
function flagsOf(command, { hidden = false } = {}) {
  return [command, ...command.commands]
    .flatMap(({ options }) => options.filter((option) => hidden || !option.hidden))
    .map(({ flags }) => flagsIn(flags));
}

const acceptedBy = (command) => ['-h', '--help', ...flagsOf(command, { hidden: true }).flat()];

describe('the command line', () => {
  const reference = [
    'reference/cli',
    'reference/subcommands',
    'concepts/plans',
    'reference/daemon',
    'reference/plans',
    'guides/sharing',
    'reference/inventory',
    'reference/minions',
    'reference/emulator',
    'reference/audit',
  ].map(pageOf);
  const documented = reference.flatMap(({ spans, examples }) =>
    [...spans, ...examples].flatMap(flagsIn),
  );

  it('lists each subcommand, and no other', () => {
    const listed = pageOf('reference/subcommands').rows.flatMap((row) =>
      spansOf(row['Subcommand']),
    );
    expect(listed.sort()).toEqual(SUBCOMMANDS.map(({ name }) => name).sort());
  });

  it('has every flag documented', () => {
    const flags = [...commands.values()].flatMap((command) => flagsOf(command));
    expect(flags.filter((flag) => !flag.some((one) => documented.includes(one)))).toEqual([]);
  });

  it('has every flag that the reference names', () => {
    const named = reference.flatMap(({ spans }) => spans.filter((span) => span.startsWith('-')));
    expect(missingFrom([...commands.values()].flatMap(acceptedBy), named.flatMap(flagsIn))).toEqual(
      [],
    );
  });

  it('takes the flags of every example', () => {
    const examples = PAGES.flatMap(({ examples, spans }) => [...examples, ...spans]).flatMap(
      (line) => /^(?:\$ |npx )?cloudctl ([^#|&;]*)/.exec(line)?.[1] ?? [],
    );
    const refused = examples.filter((example) => {
      const command = commands.get(example.split(' ')[0]) ?? commands.get('');
      const flags = flagsIn(example.replaceAll(/'.*?'|".*?"/g, '')).flatMap((flag) =>
        flag.startsWith('--') ? flag : flag.match(/\w/g).map((letter) => `-${letter}`),
      );
      return missingFrom(acceptedBy(command), flags).length > 0;
    });
    expect(examples.length).toBeGreaterThan(20);
    expect(refused).toEqual([]);
  });
});

describe('configuration keys', () => {
  const allKeys = new Set(
    dialects.flatMap(({ providerKeys, machineKeys }) => [...providerKeys, ...machineKeys]),
  );
  // The manual writes `netN` for `net0`, `net1` and so on.
  const driverKeys = [...allKeys].map((key) => {
    const stem = key.replace(/\d+$/, '');
    return stem !== key && allKeys.has(`${stem}2`) ? `${stem}N` : key;
  });
  const generalKeys = [...MAIN_KEYS, ...COMMON_MACHINE_KEYS, ...STRUCTURE_KEYS];

  it('are documented, apart from those of Salt that are merely tolerated', () => {
    const ignore = ['src/config/keys/names.ts', 'src/config/migration/**'];
    const code = globSync('src/config/**/*.ts', { cwd: ROOT, ignore })
      .map((file) => readFileSync(join(ROOT, file), 'utf8'))
      .join('');
    const read = generalKeys.filter((key) => new RegExp(`(?<!\\w\\[)'${key}'`).test(code));
    const documented = PAGES.flatMap(({ spans }) => spans.map((span) => span.split(':')[0]));
    expect(read).toContain('pool_size');
    expect(missingFrom(documented, [...driverKeys, ...read])).toEqual([]);
  });

  it('exist wherever a table lists them', () => {
    const cells = ['cli', 'configuration', 'deploy', 'gce', 'maps', 'proxmox']
      .flatMap((name) => pageOf(`reference/${name}`).rows)
      .flatMap((row) => [row['Key'], row['Main key']]);
    const listed = cells.flatMap((cell) => spansOf(cell)).map((span) => span.split(':')[0]);
    expect(listed).toContain('pool_size');
    const known = [...driverKeys, ...generalKeys];
    const families = known.map((key) => key.replace(/_.*/, '_*'));
    expect(missingFrom([...known, ...families], listed)).toEqual([]);
  });
});

it.each([
  ['Function', functionsOf],
  ['Action', actionsOf],
])('lists each %s with its arguments, and no other', async (title, signaturesOf) => {
  const signatures = (await Promise.all(drivers.map(signaturesOf))).flat();
  const rows = pageOf('reference/functions').rows.filter((row) => row[title]);
  const listed = rows.flatMap((row) => spansOf(row[title]));
  expect(new Set(listed)).toEqual(new Set(signatures.map(({ name }) => name)));

  for (const { name, arguments: taken } of signatures) {
    // Two drivers may give one name to calls that take different arguments.
    const shown = rows
      .filter((row) => spansOf(row[title]).includes(name))
      .map((row) => row['Arguments'].replaceAll(/^none\b.*|\(.*?\)/g, '').match(/[\w*]+/g));
    const expected = taken.map((one) => (one.required ? `**${one.name}**` : one.name));
    expect(
      shown.map((words) => new Set(words)),
      name,
    ).toContainEqual(new Set(expected));
  }
});

it('lists each event, and no other', () => {
  const listed = pageOf('reference/events').rows.flatMap((row) => spansOf(row['Tag']));
  expect(new Set(listed)).toEqual(new Set(Object.values(CATALOGUE).map(({ tag }) => tag)));
});
