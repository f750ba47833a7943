import { formatPlace } from '../../base/diagnostic.ts';
import { formatCount } from '../model/limits.ts';
import type { Report } from '../model/report.ts';
import type { MachineSpec } from '../model/spec.ts';

interface Claim {
  summary: string;
  label: string;
}

/** Reports once each thing that several machines want, however many inherit it from a profile. */
export function checkClaims(specs: readonly MachineSpec[], report: Report): void {
  const holders = new Map<string, MachineSpec>();
  const clashes = new Map<
    string,
    Claim & { first: MachineSpec; second: MachineSpec; more: number }
  >();
  for (const spec of specs) {
    for (const claim of claimsOf(spec)) {
      const identity = `${spec.account} ${claim.label}`;
      const first = holders.get(identity) ?? spec;
      holders.set(identity, first);
      if (first === spec) continue;
      const clash = clashes.get(identity);
      if (clash) clash.more++;
      else clashes.set(identity, { ...claim, first, second: spec, more: 0 });
    }
  }
  for (const { summary, label, first, second, more } of clashes.values()) {
    const rest = more > 0 ? ` and ${formatCount(more)} more` : '';
    report.error(
      second.at,
      summary,
      `${label} can serve one machine, but is wanted by "${first.name}" (${formatPlace(first.at)}), "${second.name}"${rest}. Give each its own.`,
    );
  }
}

function claimsOf({ addresses, claims = [] }: MachineSpec): Claim[] {
  return [
    ...addresses.map(({ region, name, ip, id }) => ({
      summary: 'Address claimed twice',
      label: `The address "${name ?? ip ?? id}" in ${region}`,
    })),
    ...claims.map((label) => ({ summary: 'Claimed twice', label })),
  ];
}
