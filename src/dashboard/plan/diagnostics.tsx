import type { DiagnosticJson } from '../api.ts';
import { count } from '../ui/format.ts';
import { Notice } from '../ui/notices.tsx';

/** What the daemon calls the text of a request. */
const POSTED_FILE = '(map)';

/** Each with its line of `text`, the map as it was sent. */
export function Diagnostics({
  diagnostics,
  text,
}: {
  diagnostics: DiagnosticJson[];
  text: string;
}) {
  if (diagnostics.length === 0) return null;
  const lines = text.split('\n');
  const errors = diagnostics.filter(({ severity }) => severity === 'error').length;
  const counts = Object.entries({ error: errors, warning: diagnostics.length - errors })
    .filter(([, number]) => number > 0)
    .map(([noun, number]) => count(number, noun));
  return (
    <details class={errors > 0 ? 'diagnostics bad' : 'diagnostics warn'} open={errors > 0}>
      <summary>{counts.join(' and ')} in the files</summary>
      <div class="remarks">
        {diagnostics.map(({ severity, summary, detail, at }, index) => (
          <Notice key={index} tone={severity === 'error' ? 'bad' : 'warn'}>
            <b>{summary}</b> {at && <code>{`${at.file}:${at.line}:${at.column}`}</code>}
            <p>{detail}</p>
            {at?.file === POSTED_FILE && lines[at.line - 1] && (
              <pre>{`${at.line} | ${lines[at.line - 1]}`}</pre>
            )}
          </Notice>
        ))}
      </div>
    </details>
  );
}
