import { join } from 'node:path';
import { expect } from 'vitest';
import { callsOf, exits, until } from '../../../e2e/fleet.ts';
import { openSite } from '../../../support/cli.ts';
import { startDaemon } from '../../../support/daemon.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { withShortLeases } from '../../../support/short-leases.ts';
import { machineMap, pathOf } from './cluster.ts';
import { startGate } from './gate.ts';

/** A namespace of its own, and a site with short leases that serves it. `options` go to `openSite`. */
export async function openTeam(cluster, options) {
  const namespace = await cluster.addNamespace();
  const cloud = JSON.stringify({
    kubernetes: { namespaces: { [namespace]: { profiles: ['node'] } } },
  });
  const site = withShortLeases(await openSite({ ...options, files: { cloud } }));
  const token = await cluster.newToken();

  /** Starts a daemon with a real token of the shipped account, behind a gate of its own. */
  async function start() {
    const gate = await startGate(cluster);
    const { env, rotate } = await cluster.mountServiceAccount({ token, port: gate.port });
    const daemon = await startDaemon(site, { args: ['--kubernetes'], env, fresh: true });
    return { ...daemon, gate, rotate };
  }

  const specOf = (machines, settings) => ({ map: { node: machines }, interval: 5, ...settings });

  function runElsewhere(args) {
    const env = { CLOUDCTL_STATE_DIR: scratchDirectory(), CLOUDCTL_REDIS_URL: undefined };
    return exits(0, site.run(args, { env }));
  }

  return {
    namespace,
    site,
    start,
    create: (name, machines, settings) =>
      cluster.create(pathOf(namespace), machineMap(namespace, name, specOf(machines, settings))),
    change: (name, machines) =>
      cluster.call('PATCH', pathOf(namespace, name), { body: { spec: specOf(machines) } }),
    delete: (name) => cluster.call('DELETE', pathOf(namespace, name)),

    untilReady: (name) =>
      until(async () => {
        const { metadata, status } = await cluster.get(namespace, name);
        expect(status).toMatchObject({
          observedGeneration: metadata.generation,
          conditions: expect.arrayContaining([
            expect.objectContaining({ type: 'Ready', status: 'True' }),
          ]),
        });
      }, 100),
    untilGone: (name) =>
      until(async () => {
        const { status, body } = await cluster.call('GET', pathOf(namespace, name));
        expect(status, JSON.stringify(body)).toBe(404);
      }, 100),
    /** Waits until the daemon reconciles the maps of exactly these resources. */
    untilReconciled: (daemon, names) =>
      until(async () => {
        const { text } = await daemon.request('GET', '/v1/reconcile');
        const found = text.match(new RegExp(`(?<="${namespace}/)\\w+`, 'g')) ?? [];
        expect(new Set(found)).toEqual(new Set(names));
      }, 100),

    /** Destroys a machine behind the daemon's back. */
    lose: (machine) => runElsewhere(`-d ${machine} -y`),
    /** Makes a machine as another cluster's resource of that name would. */
    makeElsewhere(name, machine) {
      const map = `# cloudctl-map: k8s_${namespace}_${name}\nnode: [${machine}]`;
      return runElsewhere(['-m', join(scratchDirectory({ 'map.yml': map }), 'map.yml'), '-y']);
    },
    /** Counts the calls that have made and deleted machines. */
    writes: () => ({
      made: callsOf(site, 'instances.insert').length,
      deleted: callsOf(site, 'instances.delete').length,
    }),
  };
}
