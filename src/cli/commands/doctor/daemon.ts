import type { DaemonBody } from '../../../server/routes/daemon.ts';
import { RemoteDaemon } from '../../remote/daemon.ts';
import type { Server } from '../../settings.ts';
import { type DoctorFinding, findingsOf } from './finding.ts';

const found = findingsOf('daemon');
const SILENCE_MS = 10_000;

/** `answer` is absent when the daemon gave none. */
export async function checkDaemon(
  server: Server,
  secret: string | undefined,
): Promise<{ findings: DoctorFinding[]; answer?: DaemonBody }> {
  try {
    const daemon = new RemoteDaemon(server, secret);
    const answer = await daemon.connection
      .json<DaemonBody>({ path: 'v1/daemon', retryMs: 0, silenceMs: SILENCE_MS })
      .catch(daemon.explain);
    return { findings: describeDaemon(server, answer), answer };
  } catch (error) {
    const remedy =
      `Make sure that "cloudctl serve" runs where ${server.setting} says, and that ` +
      'CLOUDCTL_TOKEN holds a token from "cloudctl token create" on its host.';
    return { findings: [found.fromError(error, remedy)] };
  }
}

function describeDaemon({ url }: Server, { token, configuration }: DaemonBody): DoctorFinding[] {
  const limits = [
    token.maps && ` for the maps ${token.maps.join(', ')}`,
    token.profiles && ` with the profiles ${token.profiles.join(', ')}`,
    token.expires_at && ` until ${token.expires_at}`,
  ].join('');
  const findings = [found.ok(`${url} accepts the ${token.role} token "${token.name}"${limits}.`)];
  if (token.role === 'read') {
    findings.push(
      found.warning(
        'That token cannot create or destroy machines.',
        'If it should, get one from "cloudctl token create NAME --role provision".',
      ),
    );
  }
  if (configuration === 'stale') {
    findings.push(
      found.warning(
        "An edit to the daemon's files has errors, so it still uses the last good ones.",
        'Run "cloudctl validate" on its host.',
      ),
    );
  }
  return findings;
}
