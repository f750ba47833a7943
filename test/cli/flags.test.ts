import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { parseArguments } from '../../src/cli/arguments.ts';
import { configureLog } from '../../src/cli/log.ts';
import { chooseColour } from '../../src/cli/render/paint.ts';
import { main } from '../../src/cli/salt/command.ts';
import { saltCommand } from '../../src/cli/salt/flags.ts';
import { sayWarning } from '../../src/cli/streams.ts';
import { describeError } from '../../src/cli/exit.ts';
import { openSite } from '../support/cli.ts';

const ZONE = 'europe-west4-a';
const SECRET = 'correct-horse-battery';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  configureLog('warning', undefined);
  chooseColour(undefined);
});
beforeEach(() => {
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
});

/** A site whose commands run in this process. */
async function open({ files = {}, cloud = '', ...options } = {}) {
  const site = await openSite({ ...options, files: { cloud: `root_dir: .\n${cloud}`, ...files } });
  vi.stubEnv('HOME', site.directory);
  vi.stubEnv('CLOUDCTL_CONFIG_DIR', site.directory);
  vi.stubEnv('CLOUDCTL_STATE_DIR', site.stateDir);
  for (const name of ['CLOUDCTL_SERVER', 'CLOUDCTL_REDIS_URL', 'SALT_SALTFILE'])
    vi.stubEnv(name, '');
  const path = (name) => join(site.directory, name);

  const written = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    vi.spyOn(process[name], 'write').mockImplementation((text, done) => {
      written[name] += text;
      if (typeof done === 'function') done();
      return true;
    });
  }
  /** `@name` stands for a file of the site. */
  async function run(line) {
    Object.assign(written, { stdout: '', stderr: '' });
    const args = line.split(' ').map((word) => word.replace(/^@(.*)/, (_, name) => path(name)));
    const code = await main(args).catch((error) => {
      written.stderr += describeError(error);
      return error.code;
    });
    const { stdout, stderr } = written;
    return { code, stdout, stderr, json: () => JSON.parse(stdout) };
  }
  const instance = (name) => site.cloud.snapshot().instances.find((one) => one.name === name);
  return { ...site, run, instance, read: (name) => readFileSync(path(name), 'utf8') };
}

const machines = (...names) => ({ instances: names.map((name) => ({ name, zone: ZONE })) });

describe('arguments', () => {
  const parse = (...args) => parseArguments(saltCommand(), args).flags;

  it('takes both spellings, abbreviations and the flags that have no effect', () => {
    const line =
      '--output-indent=2 --out-file f --out-file-a --no-colour --hard-crash --state-output terse --state-verbose True --full';
    expect(parse(...line.split(' '))).toMatchObject({
      outputIndent: 2,
      outputFile: 'f',
      outputFileAppend: true,
      colour: false,
      fullQuery: true,
    });
  });

  it('leaves a value alone that looks like the start of a flag', () => {
    expect(parse('--script-a', '--force', '--para')).toMatchObject({
      scriptArgs: '--force',
      parallel: true,
    });
  });

  it.each([
    ['-Q -F', '-Q and -F exclude each other'],
    ['-S --list-profiles all', 'exclude each other'],
    ['--list-images all --list-sizes all', 'exclude each other'],
    ['--list-providers gce', 'takes no names'],
    ['--list-profiles gcee', 'Did you mean "gce"'],
    ['-S', 'query.selection'],
    ['-a stop', '-a needs names'],
    ['-a destroy -m map.yml', 'start, stop, reboot'],
    ['-f show_disk', 'needs a provider'],
    ['-f show_disk gce db', 'key=value'],
    ['-f show_disk gce', 'disk_name'],
    ['-f list_node gce', 'Did you mean "list_nodes"'],
    [`--set-password me ${SECRET}`, 'not supported'],
    ['-Q -l loud', 'must be one of'],
    ['-p node a --out-file @missing/out', 'Cannot write the output file'],
    ['-p node a --log-file @cloud/log', 'Cannot write the log file'],
    ['-Q --saltfile @missing', 'Cannot read'],
  ])('refuses %s', async (line, message) => {
    const site = await open();
    const { code, stdout, stderr } = await site.run(line);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(SECRET);
    expect(site.instances()).toEqual([]);
  });

  it('lets a listing beat every mode that changes something', async () => {
    const site = await open({ given: machines('a') });
    expect(
      (await site.run('-d a -y -a stop --list-sizes gce -Q --out json')).json(),
    ).toHaveProperty('gce.gce.a.state', 'RUNNING');
  });

  it('reports versions', async () => {
    const site = await open();
    expect((await site.run('-V')).stdout).toContain(` Node: ${process.versions.node}\n`);
  });

  it("lets -L beat the profile's location", async () => {
    const site = await open();
    await site.run('-p node a -L europe-west4-b');
    expect(site.instance('a').zone).toMatch(/europe-west4-b$/);
  });
});

describe('-a', () => {
  it('takes names and ids, and fails for what it does not find', async () => {
    const site = await open({ given: machines('a', 'b', 'c') });
    const result = await site.run(`-a stop a ${site.instance('b').id} ghost -y -P --out json`);
    expect(result.code).toBe(1);
    expect(result.json()).toEqual({
      gce: { gce: { a: true, b: true } },
      'Not Actioned/Not Running': ['ghost'],
      'Not Found': ['ghost'],
    });
    const states = ['a', 'b', 'c'].map((name) => site.instance(name).status);
    expect(states).toEqual(['TERMINATED', 'TERMINATED', 'RUNNING']);
  });

  it("acts on the map's machines that are in the right state", async () => {
    const site = await open({
      given: machines('a', 'b', 'c'),
      files: { map: 'node: [a, b, absent]' },
    });
    await site.run('-a stop a c -y');
    const result = await site.run('-a start -m @map -y --out json');
    expect([result.code, result.json()]).toEqual([0, { gce: { gce: { a: true } } }]);
    expect(site.instance('c').status).toBe('TERMINATED');
  });

  it('lists an unknown action as invalid', async () => {
    const site = await open({ given: machines('a') });
    const result = await site.run('-a stopp a --out json');
    expect([result.code, result.json()['Invalid Actions']]).toEqual([2, { 'gce.stopp': ['a'] }]);
  });

  it('does not guess between namesakes, and destroys the one whose id is given', async () => {
    const instances = [ZONE, 'europe-west4-b'].map((zone) => ({ name: 'a', zone }));
    const site = await open({ given: { instances } });
    expect(await site.run('-a destroy a -y')).toMatchObject({ code: 1 });
    const [first, second] = site.cloud.snapshot().instances;
    const result = await site.run(`-a destroy ${first.id} -y --out json`);
    expect([result.code, result.json()]).toEqual([0, { gce: { gce: { a: true } } }]);
    expect(site.cloud.snapshot().instances.map(({ id }) => id)).toEqual([second.id]);
  });

  it('reports one failure and goes on', async () => {
    const site = await open({ given: machines('a', 'b') });
    await site.run('-a stop a -y');
    const result = await site.run('-a reboot a b -y --out json');
    expect(result.code).toBe(1);
    expect(result.json().gce.gce).toEqual({
      a: { Error: expect.stringContaining('stopped') },
      b: true,
    });
  });

  it('does not call a machine missing when the listing failed', async () => {
    const site = await open({ given: machines('a') });
    site.cloud.configure({
      faults: [{ method: 'instances.aggregatedList', status: 403, times: 9 }],
    });
    const result = await site.run('-a destroy a -y --out json');
    expect([result.code, result.json()]).toEqual([1, { 'Not Actioned/Not Running': ['a'] }]);
  });
});

describe('-f and the catalogues', () => {
  it("passes key=value on, and fails for a function's false", async () => {
    const site = await open();
    const made = await site.run(
      'name=n -f create_network gce:gce mode=auto description=a=b --out json',
    );
    expect(made.json().gce.gce).toMatchObject({ name: 'n', extra: { description: 'a=b' } });
    expect(await site.run('-f delete_network gce name=n')).toMatchObject({ code: 0 });
    const again = await site.run('-f delete_network gce name=n --out json');
    expect([again.code, again.json()]).toEqual([1, { gce: { gce: false } }]);
  });

  it('work in an emulation, without a call to the provider', async () => {
    const site = await open();
    await site.run('--emulate -p node a');
    for (const line of [
      '-a stop a -y',
      '-f list_nodes gce',
      '-F',
      '--list-locations all',
      '--list-sizes gce',
      '--list-images gce',
    ]) {
      const { code, stdout, stderr } = await site.run(`--emulate ${line} --out json`);
      expect(code, stderr).toBe(0);
      expect(Object.keys(JSON.parse(stdout).gce.gce), line).not.toEqual([]);
    }
    expect(site.cloud.calls().total).toBe(0);
  });
});

describe('output', () => {
  const PROVIDERS = '{"gce": {"gce": {}}}\n';

  it('empties the file unless it is to append, from flags or main keys', async () => {
    const cloud = 'output: json\noutput_indent: -1\noutput_file: out';
    const site = await open({ cloud, files: { out: 'stale' } });
    expect(await site.run('--list-providers')).toMatchObject({ code: 0, stdout: '' });
    await site.run('--list-providers --out-file-append');
    expect(site.read('out')).toBe(PROVIDERS + PROVIDERS);
  });

  it('colours a pipe only when forced to', async () => {
    const site = await open({ cloud: 'force_color: True' });
    expect((await site.run('--list-providers')).stdout).toContain('\u001B[36m');
    expect((await site.run('--list-providers --no-color')).stdout).not.toContain('\u001B');
  });

  it("hides the files' secrets in a full node", async () => {
    const site = await open({ cloud: `metadata: {db_password: ${SECRET}, role: web}` });
    await site.run('-p node a');
    for (const line of ['-F', '-a show_instance a -y', '-f list_nodes_full gce']) {
      const { stdout } = await site.run(line);
      expect(stdout).toMatch(/db_password.*web/s);
      expect(stdout).not.toContain(SECRET);
    }
  });
});

describe('a Saltfile', () => {
  it('gives defaults that typed flags beat', async () => {
    const saltfile =
      'salt: {output: txt}\nsalt-cloud:\n  output: json\n  output_indent: -1\n  no_color: True\n  destroy: False';
    const site = await open({ files: { '.salt/Saltfile': saltfile } });
    expect((await site.run('--list-providers')).stdout).toBe('{"gce": {"gce": {}}}\n');
    expect((await site.run('--list-providers --out nested --force-color')).stdout).toContain(
      '\u001B',
    );
  });

  it('has its faults reported with their lines', async () => {
    const site = await open({ files: { own: 'salt-cloud:\n  paralel: True\n  log_level: loud' } });
    const { code, stderr } = await site.run('-Q --saltfile @own');
    expect(code).toBe(2);
    expect(stderr).toMatch(/own:2:\d+: warning: Unknown key.*own:3:\d+: error: Wrong value/s);
  });
});

describe('logging', () => {
  it('has a level for the console and one for the file', async () => {
    const site = await open();
    const { stderr } = await site.run(
      '-p node a -l error --log-file @logs/run --log-file-level debug',
    );
    expect(stderr).toBe('');
    expect(site.read('logs/run')).toMatch(
      /^[\d-]{10} [\d:]{8},\d{3} \[cloudctl\]\[INFO {4}\]\[\d+\] a: created/m,
    );
    expect(site.read('logs/run')).toMatch(/\[DEBUG {3}\].*instances\.insert: ok/);
  });

  it('uses the default file where it can, and keeps secrets out of it', async () => {
    const site = await open({ cloud: `sudo_password: ${SECRET}` });
    expect(await site.run('-Q --out nonsense')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning: There is no outputter.*\n$/),
    });

    site.write({ 'var/log/salt/cloud': '' });
    await site.run('-Q');
    sayWarning(`It said ${SECRET}.`);
    expect(site.read('var/log/salt/cloud')).toMatch(
      /\[WARNING \]\[\d+\] It said \[redacted\]\.\n$/,
    );
  });
});
