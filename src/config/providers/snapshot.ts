import { readDefinitions, type Definitions } from './definitions.ts';
import { identifiedIn, withAccounts, type Identified } from './identities.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Dialect } from '../model/dialect.ts';
import { Report } from '../model/report.ts';
import { createSdb } from '../files/sdb.ts';
import type { Sources } from '../files/sources.ts';
import { EMPTY } from '../yaml/tree.ts';

/**
 * A configuration as data that survives a structured clone. Another process could not just read the
 * files: they may have been broken since.
 */
export interface ConfigSnapshot {
  cwd: string;
  sources: Omit<Sources, 'sdb'>;
  diagnostics: Diagnostic[];
  accounts: Identified[];
}

export function takeSnapshot(definitions: Definitions): ConfigSnapshot {
  const { cwd, sources, diagnostics } = definitions;
  const { sdb: _sdb, ...data } = sources;
  return { cwd, sources: data, diagnostics, accounts: identifiedIn(definitions) };
}

/** The result has the values that were looked up in `sdb://` stores, and can look up no more. */
export function restoreDefinitions(
  { cwd, sources, diagnostics, accounts }: ConfigSnapshot,
  dialects: readonly Dialect[],
  pluginFaults?: Definitions['pluginFaults'],
): Definitions {
  const report = new Report();
  report.include(diagnostics);
  const sdb = createSdb({ options: EMPTY, env: {}, directory: sources.directory, cwd });
  const loaded = { cwd, sources: { ...sources, sdb }, pluginFaults };
  return withAccounts(readDefinitions(loaded, dialects, report), accounts);
}
