/** Usage: npm run bench -- [PART...] [--repeats N] [--chart FILE] */
import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { drawChart } from './chart.js';
import { measureDeploy } from './deploy.js';
import { measureEc2 } from './ec2.js';
import { measureFanOut, measureLog } from './events.js';
import { findOpenTofu, measureOpenTofu } from './opentofu.js';
import {
  measureCloudctl,
  measureFloor,
  measureStartUp,
  measureUnderQuota,
} from './provisioning.js';
import { table, TARGET_HEADINGS, targetRow, USAGE_HEADINGS, usageRow } from './report.js';

const BACKENDS = ['embedded', 'bullmq'];

/** The same bounds hold for a destroy. */
const FLEET_TARGETS = {
  3: { embedded: { ratio: 1.2 } },
  200: { embedded: { ratio: 1.2, callsEach: 3, megabytes: 200 } },
  1000: {
    embedded: { ratio: 1.3, callsEach: 2.5, megabytes: 300 },
    bullmq: { ratio: 1.5, callsEach: 2.5, megabytes: 400 },
  },
  10000: { embedded: { cpuRatio: 11, megabytes: 1024 } },
};

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { repeats: { type: 'string', default: '3' }, chart: { type: 'string' } },
});
const repeats = Number(flags.repeats);
const usageRows = [];
const targetRows = [];
const series = new Map();
const results = new Map();

function record(work, count, client, usage) {
  const row = usageRow(work, count, client, usage);
  console.error(row.join('  '));
  usageRows.push(row);
  results.set(`${work} ${count} ${client}`, usage);
  if (work !== 'create') return;
  series.set(client, [...(series.get(client) ?? []), { count, seconds: usage.seconds }]);
}

function check(work, measure, value, bound) {
  if (value !== undefined && (bound.atMost ?? bound.atLeast) !== undefined) {
    targetRows.push(targetRow(work, measure, value, bound));
  }
}

async function fleet(count) {
  const times = count > 1000 ? 1 : repeats;
  const floor = await measureFloor(count, times);
  for (const work of ['create', 'destroy']) record(work, count, 'floor', floor[work]);

  for (const backend of BACKENDS) {
    const measured = await measureCloudctl(count, backend, times);
    const targets = FLEET_TARGETS[count][backend] ?? {};
    for (const work of ['create', 'destroy']) {
      const { seconds, cpuSeconds, megabytes, calls } = measured[work];
      const name = `${work} ${count.toLocaleString('en')}, ${backend}`;
      const thousand = results.get(`${work} 1000 ${backend}`);
      record(work, count, backend, measured[work]);
      check(name, 'time / floor', seconds / floor[work].seconds, { atMost: targets.ratio });
      check(name, 'calls a machine', calls / count, { atMost: targets.callsEach });
      check(name, 'CPU / that of 1,000', thousand && cpuSeconds / thousand.cpuSeconds, {
        atMost: targets.cpuRatio,
      });
      check(name, 'MB', megabytes, { atMost: targets.megabytes });
    }
    if (count === 1000 && backend === 'embedded') {
      check('rerun 1,000', 'calls', measured.rerun.calls, { atMost: 10 });
      check('rerun 1,000', 'seconds', measured.rerun.seconds, { atMost: 2 });
    }
  }
}

async function quota() {
  const usage = await measureUnderQuota(5000);
  const work = 'create 5,000 under quota';
  record('create under quota', 5000, 'embedded', usage);
  check(work, 'time / least allowed', usage.seconds / usage.allowedSeconds, { atMost: 1.1 });
  check(work, '% of calls refused', (100 * usage.refused) / usage.calls, { atMost: 5 });
}

async function ec2() {
  for (const workers of [0, 3]) {
    const client = workers > 0 ? `${workers} workers` : 'embedded';
    const { create, destroy, allowedSeconds } = await measureEc2(200, workers);
    const work = `create 200 on EC2, ${client}`;
    record('create on EC2', 200, client, create);
    record('destroy on EC2', 200, client, destroy);
    check(work, 'time / least allowed', create.seconds / allowedSeconds, { atMost: 1.1 });
    check(work, '% of calls refused', (100 * create.refused) / create.calls, { atMost: 5 });
    check(work, 'MB', create.megabytes, { atMost: 250 });
  }
}

async function startUp() {
  const { node, version, help, validate } = await measureStartUp(repeats);
  check('`--version`', 'time / `node -e 0`', version.seconds / node.seconds, { atMost: 2 });
  check('`--help`', 'time / `node -e 0`', help.seconds / node.seconds, { atMost: 2 });
  check('`validate` 10,000', 'seconds', validate.seconds, { atMost: 1.5 });
}

async function events() {
  for (const backend of BACKENDS) {
    const { perSecond } = await measureLog(backend);
    check(`event log, ${backend}`, 'events a second', perSecond, { atLeast: 20_000 });
    const { p99Ms, lost } = await measureFanOut(backend);
    check(`1,000 subscribers, ${backend}`, 'p99 delivery, ms', p99Ms, { atMost: 100 });
    check(`1,000 subscribers, ${backend}`, 'events lost', lost, { atMost: 0 });
  }
}

async function deploy() {
  const { keys, one, all } = await measureDeploy(50, repeats);
  record('create and deploy', 1, 'embedded', one);
  record('create and deploy', 50, 'embedded', all);
  const measure = `time / longer of one machine and the keys alone (${keys.seconds.toFixed(1)} s)`;
  const ratio = all.seconds / Math.max(keys.seconds, one.seconds);
  check('create and deploy 50', measure, ratio, { atMost: 1.25 });
}

async function opentofu() {
  const installed = findOpenTofu();
  if (!installed)
    return console.error('OpenTofu and its Google provider are not installed: skipped.');
  for (const count of [3, 200])
    record('create', count, 'OpenTofu', await measureOpenTofu(installed, count));
}

const PARTS = new Map([
  ...Object.keys(FLEET_TARGETS).map((count) => [count, () => fleet(Number(count))]),
  ...Object.entries({ quota, ec2, 'start-up': startUp, events, deploy, opentofu }),
]);

const chosen = positionals.length > 0 ? positionals : [...PARTS.keys()];
if (!chosen.every((name) => PARTS.has(name)) || !(repeats >= 1)) {
  console.error(`The parts are ${[...PARTS.keys()].join(', ')}, and --repeats is 1 or more.`);
  process.exit(2);
}
for (const name of chosen) await PARTS.get(name)();

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${cpus().length} × ${cpus()[0].model}, ${memory}, Node ${process.version}\n`);
console.log(`${table(USAGE_HEADINGS, usageRows)}\n\n${table(TARGET_HEADINGS, targetRows)}`);
if (flags.chart) {
  writeFileSync(flags.chart, drawChart([...series].map(([name, points]) => ({ name, points }))));
}
