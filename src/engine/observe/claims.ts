import type { Machine } from '../../drivers/contract/driver.ts';
import type { Store } from '../../store/backend.ts';
import { claims } from '../../store/records/declared.ts';

/** Names the declared map that wants the machine. */
export type ClaimantOf = (machine: Machine) => string | undefined;

/** A declared map is not trusted, so it can claim only machines that bear its id. */
export async function findClaimants(store: Store, machines: Machine[]): Promise<ClaimantOf> {
  const ids = [...new Set(machines.flatMap(({ mapId }) => mapId ?? []))];
  const found = ids.length > 0 ? await claims.getMany(store, ids) : [];
  const byId = new Map(
    found.map((claim, index) => {
      const names = claim?.machines && new Set(claim.machines.map(({ name }) => name));
      return [ids[index], claim && { map: claim.name, names }];
    }),
  );
  return ({ mapId, name }) => {
    const claim = byId.get(mapId);
    return claim && (claim.names?.has(name) ?? true) ? claim.map : undefined;
  };
}
