/** Each of salt-cloud's drivers has events and results of its own, against which scripts are written. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { EventType } from '../../events/catalogue.ts';
import type { Machine, PowerAction } from './driver.ts';

export interface StyledEvent {
  type: EventType;
  /** Only those that the catalogue lists for the type are published. */
  fields: Record<string, unknown>;
  /** This takes the place of the catalogue's text. */
  text?: string;
}

/** These have no event of cloudctl's own: a new machine runs, and its deploy has logged in. */
export type SilentMoment = 'made' | 'logged-in';

export interface Occasion<Settings> {
  moment: EventType | SilentMoment;
  /** These are the fields of cloudctl's own event. A silent moment has `name`, and a login `host`. */
  fields: Record<string, unknown>;
  /** This is the machine's id, once there is one. */
  id?: string;
  /** This is given at a silent moment. */
  machine?: Machine;
  spec?: MachineSpec<Settings>;
}

/** No method calls the cloud. */
export interface SaltStyle<Settings = unknown> {
  /** Gives the events that take the place of cloudctl's own, or undefined to leave that as it is. */
  eventsFor(occasion: Occasion<Settings>): StyledEvent[] | undefined;
  /** Gives what a create shows beside the full node. */
  createResultOf(machine: Machine, spec: MachineSpec<Settings>): Record<string, unknown>;
  /** Gives what a start, stop or reboot shows in place of `true`. */
  powerResultOf(action: PowerAction, before: Machine, after: Machine): unknown;
  /** Gives what `-d` shows in place of `true`, once this machine has been destroyed. */
  destroyResultOf(machine: Machine): Record<string, unknown>;
}
