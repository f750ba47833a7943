import type { Diagnostic } from '../../../base/diagnostic.ts';
import type { Spec } from '../settings.ts';

/** Finds the new machines whose deploy would seek a public address that the files deny them. */
export function checkReach({
  deployment,
  addresses,
  settings: { externalIp, interfaces },
}: Spec): Pick<Diagnostic, 'severity' | 'detail'> | undefined {
  if (deployment?.interface !== 'public' || deployment.host || addresses.length > 0)
    return undefined;
  // An interface that exists may have an Elastic IP already.
  if (interfaces.some(({ id }) => id)) return undefined;
  const hasNone =
    externalIp === 'none' || interfaces.length > 1 || interfaces[0]?.hasEphemeralIp === false;
  if (!hasNone) return undefined;
  return {
    severity: 'error',
    detail:
      'It gets no public address. Set "ssh_interface: private_ips", give it one with "external_ip", or set "deploy: False".',
  };
}
