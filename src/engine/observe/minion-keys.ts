import type { AttachedPart } from '../../drivers/contract/parts.ts';
import { isNamedAfter } from '../../plan/create.ts';
import { removesKeyByName } from '../../plan/destroy.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Action, Plan } from '../../plan/plan.ts';
import type { MachineRecord } from '../../store/records/ledger.ts';

interface Context {
  pkiDir?: string;
  planAction: Plan['action'];
}

/** The keys that leave the master with the action's machine. A key goes by its minion's id. */
export function minionKeysOf(
  action: Action,
  record: MachineRecord | undefined,
  context: Context,
): AttachedPart[] {
  const key = (id: string, note?: string): AttachedPart => ({
    kind: 'minion_key',
    name: id,
    id,
    ...(note && { note }),
    goesWithMachine: true,
  });
  const recorded = recordedIdOf(action, record);
  const others = new Set([record?.replacing?.key?.id, unrecordedIdOf(action, record, context)]);
  const unrecorded = [...others].filter((id) => id !== undefined).filter((id) => id !== recorded);
  return [
    ...(recorded === undefined ? [] : [key(recorded)]),
    ...unrecorded.map((id) => key(id, 'if the master has it')),
  ];
}

/** A twin that is spared keeps its key. */
function recordedIdOf(action: Action, record: MachineRecord | undefined): string | undefined {
  const found = 'found' in action ? action.found : undefined;
  const isOfTwin = action.onlyAt && record?.minionKey?.machine !== (found && incarnationOf(found));
  return isOfTwin ? undefined : record?.minionKey?.id;
}

/** The key of a machine that another tool deployed is known only by its name. */
function unrecordedIdOf(
  action: Action,
  record: MachineRecord | undefined,
  { pkiDir, planAction }: Context,
): string | undefined {
  if (action.kind === 'destroy') {
    return pkiDir && removesKeyByName(action, planAction) ? action.target.name : undefined;
  }
  if (action.kind !== 'replace' || record?.minionKey) return undefined;
  const { name, deployment } = action.spec;
  const id = deployment?.install?.minionId ?? name;
  return (deployment?.install?.pkiDir ?? pkiDir) && isNamedAfter(id, name) ? id : undefined;
}
