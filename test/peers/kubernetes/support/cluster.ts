import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseLines, ROOT } from '../../../support/cli.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { programPath, startControlPlane } from './control-plane.ts';
import { project } from './volume.ts';

export { hasKubernetes } from './control-plane.ts';

/** The shipped service account lives in this namespace, and has this name too. */
const OPERATOR = 'cloudctl';

export const machineMap = (namespace, name, spec) => ({
  apiVersion: 'cloudctl.internal/v1alpha1',
  kind: 'MachineMap',
  metadata: { namespace, name },
  spec,
});

export const pathOf = (namespace, name = '') =>
  `/apis/cloudctl.internal/v1alpha1/namespaces/${namespace}/machinemaps${name && `/${name}`}`;

/**
 * A real API server to which kubernetes/ has been applied. It has everything of
 * `startControlPlane` too. One serves a whole file, whose `afterAll` must `stop()` it.
 */
export async function startCluster(flags) {
  const plane = await startControlPlane(flags);
  const { directory, call } = plane;
  let namespaces = 0;
  let requestsSeen = 0;

  function writeKubeconfig(file, token) {
    const cluster = { server: plane.url, 'certificate-authority': plane.caFile };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token } }],
    };
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }
  const kubeconfig = writeKubeconfig(join(directory, 'kubeconfig'), plane.adminToken);

  /** Runs the real kubectl as an admin, and resolves to `{code, stdout, stderr}`. */
  function tryKubectl(args, input = '') {
    const all = ['--kubeconfig', kubeconfig, ...(Array.isArray(args) ? args : args.split(' '))];
    const options = { cwd: ROOT, env: { HOME: directory }, maxBuffer: Infinity };
    return new Promise((resolve) => {
      const child = execFile(programPath('kubectl'), all, options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
      child.stdin.on('error', () => {});
      child.stdin.end(typeof input === 'string' ? input : JSON.stringify(input));
    });
  }

  /** Resolves to what kubectl printed, and rejects if it failed. */
  async function kubectl(args, input) {
    const { code, stdout, stderr } = await tryKubectl(args, input);
    if (code !== 0) throw new Error(`kubectl ${String(args)} failed:\n${stderr}`);
    return stdout;
  }

  async function create(path, body) {
    const reply = await call('POST', path, { body });
    if (reply.status !== 201) throw new Error(`POST ${path}: ${reply.body.message}`);
    return reply.body;
  }

  /** Resolves to a real token of the shipped service account. `spec` adds to the request for it. */
  async function newToken(spec) {
    const path = `/api/v1/namespaces/${OPERATOR}/serviceaccounts/${OPERATOR}/token`;
    return (await create(path, { spec: { expirationSeconds: 3600, ...spec } })).status.token;
  }

  async function install() {
    await kubectl('apply -k kubernetes');
    await kubectl('wait --for condition=Established crd/machinemaps.cloudctl.internal');
  }

  await install().catch(async (error) => {
    await plane.stop();
    throw error;
  });

  return {
    ...plane,
    /** This file is an admin's. */
    kubeconfig,
    writeKubeconfig,
    kubectl,
    tryKubectl,
    create,
    install,
    newToken,
    /** Applies an object or YAML text with kubectl. */
    apply: (manifest) => kubectl('apply -f -', manifest),

    /** Resolves to the MachineMap, or to undefined if there is none. */
    async get(namespace, name) {
      const { status, body } = await call('GET', pathOf(namespace, name));
      return status === 200 ? body : undefined;
    },

    /** Makes a namespace, by default one that no other test has, and resolves to its name. */
    async addNamespace(name = `team${++namespaces}`) {
      await create('/api/v1/namespaces', { metadata: { name } });
      return name;
    },

    /**
     * Lays the shipped service account out as a kubelet does, until the test ends. A daemon that
     * has `env` finds it, and `rotate` replaces its token. `port` may be that of a proxy.
     */
    async mountServiceAccount({ token, port = plane.port } = {}) {
      const volume = scratchDirectory();
      const files = { namespace: OPERATOR, 'ca.crt': readFileSync(plane.caFile) };
      const rotate = (next) => project(volume, { ...files, token: next });
      rotate(token ?? (await newToken()));
      const env = {
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: `${port}`,
        CLOUDCTL_SERVICE_ACCOUNT_DIR: volume,
      };
      return { directory: volume, env, rotate };
    },

    /** Gives what service accounts have asked since the last call of this, by the server's own log. */
    takeRequests() {
      const log = readFileSync(join(directory, 'audit.log'), 'utf8');
      const entries = parseLines(log.slice(0, log.lastIndexOf('\n') + 1));
      const fresh = entries.slice(requestsSeen);
      requestsSeen = entries.length;
      return fresh.map(({ verb, objectRef, responseStatus }) => ({
        verb,
        ...objectRef,
        code: responseStatus?.code,
      }));
    },

    /** Starts Kubernetes' own controllers of these names, such as the one that empties a deleted namespace. */
    startControllers(...names) {
      plane.launch('kube-controller-manager', {
        kubeconfig,
        controllers: names.join(),
        'leader-elect': false,
        'secure-port': 0,
      });
    },
  };
}
