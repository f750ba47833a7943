import type { Registry } from 'prom-client';
import { listReconciled } from '../app/reconcile/control.ts';
import type { Runtime } from '../app/runtime.ts';

/** A scope sees the series of its own reconciled maps. Every other counts the work of all callers. */
export async function metricsFor(runtime: Runtime, metrics: Registry): Promise<string> {
  const text = await metrics.metrics();
  if (!runtime.scope?.maps) return text;
  const maps = await listReconciled(runtime.backend.store, runtime);
  const labels = maps.map(({ name }) => `map=${JSON.stringify(name)}`);
  const isOwn = (line: string) =>
    labels.some((label) => line.includes(`{${label}`) || line.includes(`,${label}`));
  const families = text.split('\n\n').flatMap((family) => {
    const lines = family.split('\n');
    const own = lines.filter(isOwn);
    const heading = lines.filter((line) => line.startsWith('#'));
    return own.length > 0 ? `${[...heading, ...own].join('\n')}\n` : [];
  });
  return families.join('\n');
}
