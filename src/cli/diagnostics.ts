import { isAbsolute, relative } from 'node:path';
import { type Diagnostic, formatDiagnostic, hasErrors } from '../base/diagnostic.ts';
import { RefusedError } from '../base/refused.ts';
import { EXIT, Exit } from './exit.ts';
import { isShown, record } from './log.ts';
import { say } from './streams.ts';

/** Shows every problem, and ends the command if one of them is an error. */
export function reportDiagnostics(diagnostics: readonly Diagnostic[]): void {
  const severities = new Map(
    diagnostics.map((one) => [formatDiagnostic(withShortPath(one)), one.severity]),
  );
  for (const [text, severity] of severities) {
    record(severity, text);
    if (severity === 'error' || isShown(severity)) say(text);
  }
  if (hasErrors(diagnostics)) throw new Exit(EXIT.badInput);
}

/** Throws what the user should see of a use case's refusal, and throws any other error on. */
export function explainRefusal(error: unknown): never {
  if (!(error instanceof RefusedError)) throw error;
  reportDiagnostics(error.details.diagnostics ?? []);
  const isBadInput = error.blame === 'request' || error.blame === 'missing';
  throw new Exit(isBadInput ? EXIT.badInput : EXIT.failed, error.message);
}

function withShortPath(diagnostic: Diagnostic): Diagnostic {
  const { at } = diagnostic;
  if (!at || !isAbsolute(at.file)) return diagnostic;
  const file = relative(process.cwd(), at.file);
  return file.startsWith('..') ? diagnostic : { ...diagnostic, at: { ...at, file } };
}
