import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Scope } from '../../base/scope.ts';
import type { Playbook } from './playbook.ts';
import type { MachineSpec } from './spec.ts';
import type { WrittenMachine } from './written.ts';

export interface MachineRequestOptions {
  /** Keys set by typed flags, such as `deploy: false`. They beat every file. */
  flags?: Record<string, unknown>;
  /** Beats the map's `# cloudctl-map:` line. */
  mapId?: string;
  /** A posted map whose line gives another id than `mapId` has an error. */
  refusesOtherIds?: boolean;
  /** Reads a map's playbooks too. */
  withPlaybooks?: boolean;
  /** Lists each machine's settings as written too, for a plan that somebody reviews. */
  withWritten?: boolean;
  /** The map or the overrides are the arguments of a call, which may set no hook, command or playbook. */
  refusesCommands?: boolean;
  /** A posted request is read as if only the profiles of this scope existed. */
  scope?: Scope;
}

export interface Selection {
  /** The machines, in map order. Some may be missing when `diagnostics` has an error. */
  specs: MachineSpec[];
  /**
   * Machines of the map that `names` left out but a selected machine requires or refers to. They
   * are not created.
   */
  prerequisites: MachineSpec[];
  /** The playbooks, in order. They are absent unless they were asked for and the map has some. */
  playbooks?: Playbook[];
  /** A playbook is missing from the list for an error, which for part of a map is only a warning. */
  hasBrokenPlaybook?: boolean;
  /** When `names` select a part, this has every machine of the map that could be read, in map order. */
  wholeMap?: MachineSpec[];
  /** These are there on request, for every one of `specs`. */
  written?: WrittenMachine[];
  /** Reads the whole map again without the command's flags. Only a map in a file has this. */
  withoutFlags?: () => MachineSpec[];
  mapId?: string;
  /** Whether the selection comes from a map that no names have narrowed. */
  isWholeMap?: boolean;
  /** One of the map's files is a Jinja template. */
  isTemplated?: boolean;
  /** The files that the map includes or imports, and that hold nothing. */
  emptyIncludes?: string[];
  /**
   * The command shows all of these, which include the configuration's own problems. A fault in an
   * entry that the selection uses is an error, and in any other entry a warning.
   */
  diagnostics: Diagnostic[];
}
