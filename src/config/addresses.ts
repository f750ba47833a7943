import { formatPlace } from './diagnostic.ts';
import { formatCount } from './limits.ts';
import type { Report } from './report.ts';
import type { MachineSpec } from './spec.ts';

/** Reports each address that several machines want once, however many inherit it from a profile. */
export function checkAddresses(specs: readonly MachineSpec[], report: Report): void {
  const holders = new Map<string, MachineSpec>();
  const clashes = new Map<
    string,
    { label: string; first: MachineSpec; second: MachineSpec; more: number }
  >();
  for (const spec of specs) {
    for (const { region, name, ip } of spec.addresses) {
      const label = `"${name ?? ip}" in ${region}`;
      const identity = `${spec.account} ${label}`;
      const first = holders.get(identity) ?? spec;
      holders.set(identity, first);
      if (first === spec) continue;
      const clash = clashes.get(identity);
      if (clash) clash.more++;
      else clashes.set(identity, { label, first, second: spec, more: 0 });
    }
  }
  for (const { label, first, second, more } of clashes.values()) {
    const rest = more > 0 ? ` and ${formatCount(more)} more` : '';
    report.error(
      second.at,
      'Address claimed twice',
      `The address ${label} can serve one machine, but is wanted by "${first.name}" (${formatPlace(first.at)}), "${second.name}"${rest}. Give each its own.`,
    );
  }
}
