/** Asks the drivers how the machines that exist differ from their specs. */
import type { MachineSpec, Secret } from '../../config/model/spec.ts';
import type { DriftDriver } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import {
  block,
  decide,
  isStanding,
  unsettles,
  type Comparison,
  type Remedies,
  type Standing,
} from '../../plan/drift.ts';
import { wavesOf } from '../../plan/order.ts';
import type { Action, Failure, ModifyAction, Target } from '../../plan/plan.ts';
import {
  factSheetOf,
  resolveReferences,
  UnresolvedReference,
  type FactSheet,
  type Scope,
} from '../../plan/references.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { Redactor } from '../machine/redactor.ts';
import { compareBalancers } from '../steps/balancers.ts';
import { refersToSecret } from '../steps/references.ts';
import { checkSomeLocation } from '../steps/replace.ts';
import type { MoveFinder } from './moves.ts';

export interface ComparerOptions {
  clouds: Clouds;
  allowed: Remedies;
  /** Machines of the map that the plan is not about. */
  others: Machine[];
  moves: MoveFinder;
  /** Explains why a new machine of that spec could not be made, as far as the plan knows. */
  obstacleTo(spec: MachineSpec, found: Machine): Promise<Failure | undefined>;
}

export class Comparer {
  /** Machines whose driver has no way to compare them. */
  readonly passedOver: Target[] = [];
  private readonly options: ComparerOptions;
  private readonly machines = new Map<string, Machine>();
  private readonly sheets = new Map<string, FactSheet & { secrets: Secret[] }>();
  private readonly decided = new Map<string, Action>();

  constructor(options: ComparerOptions) {
    this.options = options;
    for (const machine of options.others) this.machines.set(machine.name, machine);
  }

  /** A machine is compared after those that it refers to, whose actions decide what it should hold. */
  async refine(actions: Action[]): Promise<Action[]> {
    for (const action of actions) this.decided.set(action.target.name, action);
    const standing = actions.filter(isStanding);
    for (const { found } of standing) this.machines.set(found.name, found);

    const waves = wavesOf(
      new Map(standing.map(({ spec }) => [spec.name, spec.references?.create ?? []])),
    );
    const groups: Standing[][] = [];
    for (const one of standing) (groups[(waves.get(one.spec.name) ?? 1) - 1] ??= []).push(one);
    for (const group of groups) {
      const refined = await Promise.all(group.map((one) => this.refineOne(one)));
      for (const action of refined) this.decided.set(action.target.name, action);
    }
    return actions.map((action) => this.decided.get(action.target.name) ?? action);
  }

  private async refineOne(standing: Standing): Promise<Action> {
    const comparison = await this.compare(standing);
    if (!comparison) {
      this.passedOver.push(standing.target);
      return standing;
    }
    const action = decide(standing, comparison, this.options.allowed);
    if (action.kind !== 'replace') return action;
    try {
      return await this.vet(action);
    } catch (error) {
      return block(action, failureOf(error, 'It is not rebuilt.'));
    }
  }

  /** Resolves to undefined if the driver cannot compare, and no modification was asked for. */
  private async compare({
    spec: written,
    found: machine,
  }: Standing): Promise<Comparison | undefined> {
    const { clouds, allowed, moves } = this.options;
    try {
      const { drift: driver, balancers } = await clouds.driverFor(written);
      if (!driver && !allowed.update && !allowed.replace) return undefined;
      if (!driver) throw new DriverError('invalid', `Driver ${written.driver} cannot compare.`);
      const spec = this.resolve(written);
      const awaited = await moves.keyAwaitedBy(written, machine);
      const found = await Promise.all([
        driver.compare({ spec, machine }),
        compareBalancers({ balancers }, spec, machine),
      ]);
      const differences = found.flat().filter(({ field }) => field !== awaited);
      const redactor = new Redactor(clouds.configuration, spec);
      return {
        drift: differences.map((difference) => redactor.difference(difference, machine)),
        isPreempted: await this.wasPreempted(driver, machine),
      };
    } catch (error) {
      return { failure: failureOf(error, 'It could not be compared.') };
    }
  }

  /** A plan that starts nothing only tells of it, and so can do without the answer. */
  private async wasPreempted(driver: DriftDriver, machine: Machine): Promise<boolean> {
    if (machine.state !== 'stopped' || machine.changing) return false;
    try {
      return (await driver.wasPreempted?.(machine)) ?? false;
    } catch (error) {
      if (this.options.allowed.start || !(error instanceof DriverError)) throw error;
      return false;
    }
  }

  /** Whatever can be known to fail is found before the old machine is destroyed. */
  private async vet(action: Action & ModifyAction): Promise<Action> {
    const { found: machine } = action;
    const spec = this.resolve(action.spec);
    const driver = await this.options.clouds.driverFor(spec);
    const givers = await this.options.moves.giversTo(action.spec);
    const {
      obstacle,
      losses: notes,
      inherited,
    } = (await driver.drift?.replacementOf({ spec, machine, givers })) ?? {};
    if (obstacle) throw new DriverError('invalid', obstacle);
    await checkSomeLocation(driver, spec);
    const failure = await this.options.obstacleTo(action.spec, machine);
    return failure ? block(action, failure) : { ...action, notes, inherited };
  }

  private sheetOf(name: string) {
    const machine = this.machines.get(name);
    if (machine && !this.sheets.has(name)) {
      const values = new Redactor(this.options.clouds.configuration).secretsOn(machine);
      this.sheets.set(name, {
        ...factSheetOf(machine),
        secrets: values.map((value) => ({ value })),
      });
    }
    return this.sheets.get(name);
  }

  /** Returns the spec as a run would hand it to the driver. */
  private resolve(written: MachineSpec): MachineSpec {
    const spec = this.options.clouds.sealer.asSent(written);
    if (!spec.references) return spec;
    const secrets = [...spec.secrets];
    const scope: Scope = {
      machines: spec.references.machines,
      read: (name) => {
        const sheet = this.sheetOf(name);
        secrets.push(...(sheet?.secrets ?? []));
        return sheet;
      },
      isUnsettled: (name, fact) => {
        const action = this.decided.get(name);
        return action !== undefined && unsettles(action, fact);
      },
    };
    const known = new Set(spec.secrets.map(({ value }) => value));
    const mark = (resolved: unknown, text: string) => {
      if (known.has(text) || refersToSecret(text)) secrets.push({ value: String(resolved) });
      return resolved;
    };
    const settings = resolveReferences(spec.settings, scope, { as: 'text', mark });
    return { ...spec, settings, secrets };
  }
}

function failureOf(error: unknown, outcome: string): Failure {
  if (error instanceof DriverError)
    return { kind: error.kind, message: `${outcome} ${error.message}` };
  if (!(error instanceof UnresolvedReference)) throw error;
  return { kind: 'dependency', message: `${outcome} ${error.message}` };
}
