import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { declaredRecords } from '../../../store/records/declared.ts';
import type { Runtime } from '../../runtime.ts';
import { DeclaredMap, type MapReader, type Surroundings } from './map.ts';
import { forgetDeclared } from './records.ts';
import type { Declaration, Declarations, DeclaredStatus } from './types.ts';

const PASSES_AT_ONCE = 4;
/** The reader has two processes, and so one group never has both. */
const READS_AT_ONCE = 1;

const gistOf = (declaration: Declaration) => ({ ...declaration, confirm: undefined });

/** Holds the maps that have been declared to this process. `reconcileMaps` keeps them true. */
export class DeclaredMaps implements Declarations {
  private readonly runtime: Pick<Runtime, 'engine'>;
  private readonly reader: MapReader;
  private readonly maps = new Map<string, DeclaredMap>();
  private readonly turns = new Map<string, Surroundings['turns']>();
  private readonly listeners = new Set<(name: string) => void>();

  constructor(runtime: Pick<Runtime, 'engine'>, reader: MapReader) {
    this.runtime = runtime;
    this.reader = reader;
  }

  declare(declaration: Declaration): void {
    const { name, group } = declaration;
    const earlier = this.maps.get(name);
    if (earlier && isDeepStrictEqual(gistOf(earlier.declaration), gistOf(declaration))) return;
    const surroundings: Surroundings = {
      engine: this.runtime.engine,
      reader: this.reader,
      turns: this.turnsOf(group),
      isCurrent: () => this.maps.get(name)?.declaration === declaration,
      onStatus: () => this.listeners.forEach((listener) => listener(name)),
    };
    this.maps.set(name, new DeclaredMap(declaration, surroundings, earlier));
  }

  withdraw(name: string): void {
    this.maps.delete(name);
  }

  async forgetMissing(isGone: (map: { name: string; group: string }) => boolean): Promise<void> {
    const { backend } = this.runtime.engine;
    for (const [name, record] of await declaredRecords.all(backend.store)) {
      if (!this.maps.has(name) && isGone({ name, group: record.group }))
        await forgetDeclared(backend, name, record);
    }
  }

  statusOf(name: string): DeclaredStatus | undefined {
    return this.maps.get(name)?.status;
  }

  onStatus(listener: (name: string) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  names(): string[] {
    return [...this.maps.keys()];
  }

  find(name: string): DeclaredMap | undefined {
    return this.maps.get(name);
  }

  private turnsOf(group: string): Surroundings['turns'] {
    const turns = this.turns.get(group) ?? {
      passes: pLimit(PASSES_AT_ONCE),
      reads: pLimit(READS_AT_ONCE),
    };
    this.turns.set(group, turns);
    return turns;
  }
}
