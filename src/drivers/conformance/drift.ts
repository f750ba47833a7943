/** The comments of `DriftDriver`, as checks. */
import assert from 'node:assert/strict';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Difference, DriftDriver, Pairing } from '../contract/drift.ts';
import type { Driver, Write } from '../contract/driver.ts';
import { IGNORED } from '../plugins/shapes/conform.ts';
import { assertOnly, assertRefused, marksOf } from './checks.ts';
import { RepeatableWrite } from './request.ts';
import { ANSWERS, refOf, type Trial } from './trial.ts';

/** A driver without `drift` passes these, and no machine is made. */
export const DRIFT_CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'finds no drift in a machine that it has just made'(trial) {
    if (!(await trial.open()).drift) return;
    const spec = trial.spec({ deploy: true });
    await trial.create(new RepeatableWrite(), spec);
    const fields = fieldsOf(await compare(trial, spec));
    assert.ok(fields.length === 0, `A new machine is said to differ in ${fields.join(', ')}.`);

    const pairing = await pair(trial, spec);
    await trial.ask('replacementOf', ANSWERS.replacement, (driver) =>
      driftOf(driver).replacementOf(pairing),
    );
  },

  async 'adopts a machine, which stays the one that it was'(trial) {
    if (!(await trial.open()).drift) return;
    const machine = await trial.create();
    const spec = { ...trial.spec({ deploy: true }), mapId: 'adoptive' };
    const adopt = (write: Write) =>
      trial.ask('adopt', IGNORED, (driver) => driftOf(driver).adopt({ spec, machine }, write));
    const marks = async () => marksOf((await pair(trial, spec)).machine);

    await assertRefused('adopt', adopt);
    assert.deepEqual(await marks(), marksOf(machine), 'It was adopted though record had rejected.');
    const request = new RepeatableWrite();
    await request.send(adopt);
    await request.send(adopt);
    assert.deepEqual(await marks(), { ...marksOf(machine), mapId: spec.mapId });
    await assertOnly(trial, machine);
  },
};

/** `changes` are keys to lay over the profile. */
export async function checkUpdate(trial: Trial, changes: Record<string, unknown>): Promise<void> {
  const machine = await trial.create();
  const spec = trial.spec({ changes });
  const differences = await compare(trial, spec);
  const fields = fieldsOf(differences);
  const needs = (remedy: Difference['remedy']) => differences.some((one) => one.remedy === remedy);
  assert.ok(fields.length > 0, 'compare found no drift from profileChanges.');
  assert.ok(!needs('replace'), 'profileChanges must not need a new machine.');

  if (needs('restart')) await stop(trial, spec);
  const pairing = await pair(trial, spec);
  const updating = (some: string[]) => (write: Write) =>
    trial.ask('update', IGNORED, (driver) =>
      driftOf(driver).update({ ...pairing, fields: some, addresses: [] }, write),
    );
  const assertLeft = async (expected: string[], message: string) =>
    assert.deepEqual(fieldsOf(await compare(trial, spec)), expected, message);

  await assertRefused('update', updating(fields));
  await assertLeft(fields, 'It was updated although record had rejected.');
  await new RepeatableWrite().send(updating([]));
  await assertLeft(fields, 'update changed a field that it was not given.');

  const request = new RepeatableWrite();
  await request.send(updating(fields));
  await request.send(updating(fields));
  if (needs('restart')) {
    await new RepeatableWrite().send((write) => trial.attemptPower(refOf(machine), 'start', write));
  }
  await assertLeft([], 'There is still drift after update.');
  assert.deepEqual(marksOf((await pair(trial, spec)).machine), marksOf(machine));
  await assertOnly(trial, machine);
}

function driftOf({ drift }: Driver): DriftDriver {
  assert.ok(drift, 'The driver has no drift.');
  return drift;
}

const fieldsOf = (differences: Difference[]) => differences.map(({ field }) => field).sort();

async function pair(trial: Trial, spec: MachineSpec): Promise<Pairing> {
  const machine = await trial.find();
  assert.ok(machine, 'find lacks the machine.');
  return { spec, machine };
}

async function compare(trial: Trial, spec: MachineSpec): Promise<Difference[]> {
  const pairing = await pair(trial, spec);
  return trial.ask('compare', ANSWERS.differences, (driver) => driftOf(driver).compare(pairing));
}

async function stop(trial: Trial, spec: MachineSpec): Promise<void> {
  const { machine } = await pair(trial, spec);
  await new RepeatableWrite().send((write) =>
    trial.ask(
      'The stop',
      IGNORED,
      (driver) =>
        driftOf(driver).shutDown?.(machine, write) ?? driver.power(refOf(machine), 'stop', write),
    ),
  );
  const state = (await trial.find())?.state;
  assert.equal(state, 'stopped', `After the stop for an update, the machine is ${state}.`);
}
