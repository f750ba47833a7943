/**
 * Stands in for a kubelet and its container runtime. The root is read-only and has this host's
 * programs, or those of the unpacked image that CLOUDCTL_TEST_IMAGE names.
 */
import { chmodSync, chownSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from '../../../../src/ssh/shell.ts';
import { ROOT, spawnCli } from '../../../support/cli.ts';
import { freePort } from '../../../support/redis.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { project } from './volume.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const DOCKERFILE = readFileSync(join(ROOT, 'Dockerfile'), 'utf8').replaceAll('\\\n', ' ');

const instructions = (name) => DOCKERFILE.match(new RegExp(`(?<=^${name} ).*`, 'gm'));

export const imagePackages = () =>
  /--no-install-recommends ([^&]*)/.exec(DOCKERFILE)[1].match(/\S+/g);

/** Gives the shell's steps that make the image at `root`. */
function imageSteps(root) {
  const image = process.env.CLOUDCTL_TEST_IMAGE;
  if (image) return [`mount --bind ${quote(image)} ${root}`];
  const files = [
    ...['dist', 'node_modules', 'package.json'].map((name) => [
      join(ROOT, name),
      `/opt/cloudctl/${name}`,
    ]),
    [process.execPath, '/opt/bin/node'],
    ...['/usr', '/etc/alternatives', '/etc/ssl'].map((path) => [path, path]),
  ];
  return [
    `mount -t tmpfs -o mode=755 tmpfs ${root}`,
    ...files.map(([source, target]) => bind(realpathSync(source), root + target, 'ro')),
    `cp -P /bin /lib* /sbin ${root}`,
    `ln -s /opt/cloudctl/dist/cli/main.js ${root}/opt/bin/cloudctl`,
    `echo node:x:1000:1000::/home/node:/bin/sh > ${root}/etc/passwd`,
  ];
}

const bind = (source, target, options) => `mount_at ${quote(source)} ${quote(target)} ${options}`;

const MOUNT_AT = `mount_at() {
  if [ -d "$1" ]; then mkdir -p "$2"; else mkdir -p "$(dirname "$2")" && touch "$2"; fi
  mount --bind -o "$3" "$1" "$2"
}`;

/** Makes the folder of a volume, with the owners and modes that `fsGroup` gives it. */
function makeVolume({ configMap, secret, emptyDir }, { fsGroup }, contents) {
  const folder = scratchDirectory();
  chownSync(folder, 0, fsGroup);
  chmodSync(folder, emptyDir ? 0o2777 : 0o2775);
  const source = configMap ?? secret;
  if (source) project(folder, contents[source.name ?? source.secretName], source.defaultMode);
  return folder;
}

/**
 * Lays out the pod of the shipped Deployment. `contents` has the files of each ConfigMap and Secret
 * by its name. Its server listens on a free port of loopback, which `url` has.
 */
export async function openPod(cluster, contents) {
  const deployment = await cluster.kubectl('get -n cloudctl deployment/cloudctl -o json');
  const { containers, volumes, securityContext } = JSON.parse(deployment).spec.template.spec;
  const [container] = containers;
  const folders = Object.fromEntries(
    volumes.map((volume) => [volume.name, makeVolume(volume, securityContext, contents)]),
  );
  const account = await cluster.mountServiceAccount();
  chmodSync(account.directory, 0o755);
  const { KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT } = account.env;
  const variables = [
    'PATH=/opt/bin:/usr/local/bin:/usr/bin',
    ...instructions('ENV').flatMap((line) => line.split(/ +/)),
    ...container.env.map(({ name, value }) => `${name}=${value}`),
    `KUBERNETES_SERVICE_HOST=${KUBERNETES_SERVICE_HOST}`,
    `KUBERNETES_SERVICE_PORT=${KUBERNETES_SERVICE_PORT}`,
    'METADATA_SERVER_DETECTION=none',
    'AWS_EC2_METADATA_DISABLED=true',
  ];

  const asUser = [
    'setpriv',
    `--reuid=${securityContext.runAsUser}`,
    `--regid=${securityContext.runAsGroup}`,
    '--clear-groups',
    '--no-new-privs',
    // A change of user would otherwise let the pod outlive the test.
    '--pdeathsig=keep',
  ];

  /** Runs a command as `kubectl exec` does, and gives what `spawnCli` gives. */
  function exec(command) {
    const root = scratchDirectory();
    const steps = [
      MOUNT_AT,
      ...imageSteps(root),
      ...container.volumeMounts.map(({ name, mountPath, readOnly }) =>
        bind(folders[name], root + mountPath, readOnly ? 'ro' : 'rw'),
      ),
      `mkdir -p ${root}/run ${root}/dev ${root}/proc && ln -sfn ../run ${root}/var/run`,
      bind(account.directory, root + SERVICE_ACCOUNT, 'ro'),
      ...['null', 'urandom'].map((name) => bind(`/dev/${name}`, `${root}/dev/${name}`, 'rw')),
      `mkdir -p ${root}/dev/shm && mount -t tmpfs tmpfs ${root}/dev/shm`,
      `mount -t proc proc ${root}/proc`,
      `mount -o remount,bind,ro ${root}`,
      `exec chroot ${root} ${[...asUser, 'env', '-i', ...variables, ...command].map(quote).join(' ')}`,
    ];
    const shell = `exec unshare --mount --pid --kill-child sh -ec ${quote(steps.join('\n'))}`;
    return spawnCli([], { shell });
  }

  const port = await freePort();
  const local = { '0.0.0.0': '127.0.0.1', [container.ports[0].containerPort]: `${port}` };
  const args = container.args.map((arg) => local[arg] ?? arg);
  return {
    container,
    folders,
    url: `http://127.0.0.1:${port}`,
    exec,
    start: () => exec([...JSON.parse(instructions('ENTRYPOINT')[0]), ...args]),
  };
}
