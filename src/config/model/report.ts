import type { Diagnostic, Place } from '../../base/diagnostic.ts';

/** The place of values that no file holds. Diagnostics about them are shown without one. */
export const NOWHERE: Place = { file: '(arguments)', line: 1, column: 1 };

/** Gathers diagnostics. One that is reported many times is kept once, at its worst severity. */
export class Report {
  private readonly found = new Map<string, Diagnostic>();

  error(at: Place | undefined, summary: string, detail: string): void {
    this.add({ severity: 'error', summary, detail, at });
  }

  warn(at: Place | undefined, summary: string, detail: string): void {
    this.add({ severity: 'warning', summary, detail, at });
  }

  /** Errors become warnings unless they lie in something that the command uses. */
  include(diagnostics: Iterable<Diagnostic>, { inUse } = { inUse: true }): void {
    for (const diagnostic of diagnostics) {
      this.add(inUse ? diagnostic : { ...diagnostic, severity: 'warning' });
    }
  }

  /** Returns the diagnostics by file and line, starting with those that have no place. */
  sorted(): Diagnostic[] {
    return [...this.found.values()].sort(({ at: a }, { at: b }) => {
      if (!a || !b) return Number(Boolean(a)) - Number(Boolean(b));
      if (a.file !== b.file) return a.file < b.file ? -1 : 1;
      return a.line - b.line || a.column - b.column;
    });
  }

  private add({ severity, summary, detail, at }: Diagnostic): void {
    const identity = `${at?.file}:${at?.line}:${summary}:${detail}`;
    if (this.found.get(identity)?.severity === 'error') return;
    const diagnostic = { severity, summary, detail };
    this.found.set(identity, at && at !== NOWHERE ? { ...diagnostic, at } : diagnostic);
  }
}
