import type { Selection } from '../../config/model/selection.ts';
import type { PostedRequest } from '../../config/maps/posted.ts';
import type { ConfigSnapshot } from '../../config/providers/snapshot.ts';
import type { MachineSpec } from '../../config/model/spec.ts';

export interface Question {
  request: PostedRequest;
  /** It is absent when the previous question had the same snapshot. */
  snapshot?: ConfigSnapshot;
}

/** Machines come in batches, so that the daemon is never long over one message. */
export type Reply =
  | { kind: 'specs' | 'prerequisites'; batch: MachineSpec[] }
  | ({ kind: 'done' } & Pick<Selection, 'mapId' | 'isWholeMap' | 'playbooks' | 'diagnostics'>)
  | { kind: 'failed'; error: unknown };
