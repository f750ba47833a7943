import type { Diagnostic, Place } from '../../base/diagnostic.ts';
import type { Node } from '../yaml/tree.ts';

/** A map with its templates rendered and its includes merged, and not yet interpreted. */
export interface MapDocument {
  /** Top-level keys in order. A profile recurs when several files use it. */
  groups: { profile: string; machines: Node }[];
  /** Its `# cloudctl-map:` lines. */
  ids: { id: string; at: Place }[];
  /** Its `include` lines. */
  includes?: Place[];
  /** The paths of the files that it includes, or that its templates read. */
  parts?: string[];
  /** Those of them that hold nothing, as diagnostics name them. */
  emptyIncludes?: string[];
  /** The `playbooks` list of each file. */
  playbooks?: Node[];
  at: Place;
  /** With an error among them, machines may be missing from `groups`. */
  diagnostics: Diagnostic[];
}
