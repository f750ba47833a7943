/** The names under which Kubernetes and cloudctl know a MachineMap. kubernetes/crd.yml defines it. */
import type { Resource, ResourceKind } from './api/types.ts';

export const MACHINE_MAP: ResourceKind = {
  apiVersion: 'cloudctl.internal/v1alpha1',
  kind: 'MachineMap',
  plural: 'machinemaps',
};

/** It keeps a deleted resource until its machines are destroyed. */
export const FINALIZER = 'cloudctl.internal/destroy-machines';

export const hasFinalizer = ({ metadata }: Resource): boolean =>
  metadata.finalizers?.includes(FINALIZER) ?? false;

export const isDeleted = ({ metadata }: Resource): boolean => Boolean(metadata.deletionTimestamp);

/** The reconciler, its commands and the dashboard know the resource's map by this name. */
export const mapNameOf = ({ metadata }: Resource): string =>
  `${metadata.namespace}/${metadata.name}`;
