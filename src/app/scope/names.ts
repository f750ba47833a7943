import { trimNameOwners } from '../../engine/index.ts';
import type { Runtime } from '../runtime.ts';

/** Forgets the owners of the names under which nothing is left in the cloud. */
export const forgetSpentNames = ({ engine }: Runtime): Promise<void> =>
  trimNameOwners(engine.backend, engine.openClouds());
