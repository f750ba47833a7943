import type { ComponentChildren } from 'preact';

interface Children {
  children?: ComponentChildren;
}

export function Notice({ tone, children }: Children & { tone: 'good' | 'busy' | 'warn' | 'bad' }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

export function Failure({ error, onRetry }: { error: Error | undefined; onRetry?: () => void }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <div class="actions">
        {error.message}{' '}
        {onRetry && (
          <button type="button" class="push" onClick={onRetry}>
            Try again
          </button>
        )}
      </div>
    </Notice>
  );
}

/** A failed script's error goes on with the end of its output. */
export function Fault({ message }: { message: string }) {
  const [headline, ...output] = message.split('\n');
  return (
    <Notice tone="bad">
      {headline}
      {output.length > 0 && <pre class="ending">{output.join('\n')}</pre>}
    </Notice>
  );
}

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Loading({ children }: Children) {
  return (
    <div class="empty loading" role="status">
      {children}…
    </div>
  );
}
