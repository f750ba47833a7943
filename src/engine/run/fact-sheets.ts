import type { MachineSpec, Secret } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { factSheetOf } from '../../plan/references.ts';
import type { RecordWrite, Store } from '../../store/backend.ts';
import { factSheetsOf, type StoredFacts } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { Redactor } from '../machine/redactor.ts';

type SecretKeeping = Pick<Clouds, 'configuration' | 'sealer'>;

/** `secrets` are those among its facts, which stay secret wherever they are copied to. */
type OpenFacts = StoredFacts & { secrets: Secret[] };

/** The machine's facts as they are stored, with its secret labels and tags sealed. */
export function factsToStore(
  { configuration, sealer }: SecretKeeping,
  machine: Machine,
  spec?: MachineSpec,
): StoredFacts {
  const secrets = new Redactor(configuration, spec).secretsOn(machine);
  return sealer.protectFacts(factSheetOf(machine), secrets);
}

/**
 * What one run knows of the machines that others refer to. A final sheet is stored once, so every
 * worker and every repeat of a step sees the same facts, and a process reads each only once.
 */
export class FactSheets {
  private readonly store: Store;
  private readonly runId: string;
  private readonly keeping: SecretKeeping;
  private readonly sheets = new Map<string, OpenFacts>();

  constructor(store: Store, runId: string, keeping: SecretKeeping) {
    this.store = store;
    this.runId = runId;
    this.keeping = keeping;
  }

  put(id: string, machine: Machine, spec?: MachineSpec): RecordWrite {
    return factSheetsOf(this.runId).put(id, factsToStore(this.keeping, machine, spec));
  }

  /** Resolves to a look-up that knows those of `names` which have come up. */
  async load(names: string[]): Promise<(name: string) => OpenFacts | undefined> {
    const { sealer, configuration } = this.keeping;
    const unread = names.filter((name) => !this.sheets.has(name));
    const stored =
      unread.length > 0 ? await factSheetsOf(this.runId).getMany(this.store, unread) : [];
    const provisional = new Map<string, OpenFacts>();
    for (const [index, name] of unread.entries()) {
      const sheet = stored[index] && sealer.revealFacts<StoredFacts>(stored[index], configuration);
      if (sheet) (sheet.isProvisional ? provisional : this.sheets).set(name, sheet);
    }
    return (name) => this.sheets.get(name) ?? provisional.get(name);
  }
}
