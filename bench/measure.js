import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');
export const CLI = join(ROOT, 'dist/cli/main.js');

/** Nothing of the caller's settings, and no probe of a metadata address. */
export const environmentIn = (directory) => ({
  PATH: process.env.PATH,
  HOME: directory,
  METADATA_SERVER_DETECTION: 'none',
  AWS_EC2_METADATA_DISABLED: 'true',
});

/**
 * Runs a whole process under GNU time, and rejects unless it exits with 0. CPU counts its children
 * too; memory is the peak of the largest single process.
 */
export async function measure(command, { cwd, env }) {
  const report = join(cwd, 'usage.txt');
  const startedAt = performance.now();
  const child = spawn('/usr/bin/time', ['-f', '%U %S %M', '-o', report, ...command], {
    cwd,
    env: { ...environmentIn(cwd), ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let errors = '';
  child.stderr.on('data', (chunk) => (errors = (errors + chunk).slice(-2000)));

  const [code] = await once(child, 'close');
  const seconds = (performance.now() - startedAt) / 1000;
  if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}:\n${errors}`);

  const [user, system, kilobytes] = readFileSync(report, 'utf8').trim().split(' ').map(Number);
  return { seconds, cpuSeconds: user + system, megabytes: kilobytes / 1024 };
}

/** Starts a server, and resolves to the pattern's match once it has printed one. */
export async function startServer(command, ready, options) {
  const child = spawn(command[0], command.slice(1), { ...options, stdio: 'pipe' });
  const exited = once(child, 'exit');
  let output = '';
  const match = await new Promise((resolve, reject) => {
    const look = (chunk) => {
      output = (output + chunk).slice(-4000);
      const found = ready.exec(output);
      if (found) resolve(found);
    };
    child.stdout.on('data', look);
    child.stderr.on('data', look);
    exited.then(() => reject(new Error(`${command.join(' ')} ended:\n${output}`)), reject);
  });

  async function stop() {
    child.kill('SIGKILL');
    await exited;
  }
  return { match, stop };
}

/** The middle one by time, so that its figures all come from one run. */
function medianRun(runs) {
  return runs.toSorted((a, b) => a.seconds - b.seconds)[Math.floor(runs.length / 2)];
}

/** `once` resolves to `{phase: run}`. Gives each phase's median run. */
export async function medians(repeats, once) {
  const runs = [];
  for (let index = 0; index < repeats; index++) runs.push(await once());
  const medianOf = (phase) => [phase, medianRun(runs.map((run) => run[phase]))];
  return Object.fromEntries(Object.keys(runs[0]).map(medianOf));
}

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}
