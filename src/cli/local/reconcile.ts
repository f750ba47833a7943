import {
  describeMap,
  describeMaps,
  findReconciled,
  setPaused,
} from '../../app/reconcile/control.ts';
import { withStore, type Workspace } from '../workspace.ts';
import { explainRefusal, whoAmI } from './proposal.ts';

export function reconciledMaps(workspace: Workspace) {
  return withStore(workspace, (backend) => describeMaps(backend, workspace.configuration));
}

export function switchReconciling(workspace: Workspace, name: string, action: 'pause' | 'resume') {
  return withStore(workspace, async (backend) => {
    const map = findReconciled(workspace.configuration, name);
    await setPaused(backend.store, name, action === 'pause', whoAmI());
    return describeMap(backend, map);
  }).catch(explainRefusal);
}
