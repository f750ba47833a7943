import { listen, type Handler, type Listener, type TlsIdentity } from '../core/listen.ts';
import { createProxmoxCluster, type ProxmoxCluster } from './cluster.ts';
import type { ClusterOptions, NODES } from './options.ts';

type NodeName = (typeof NODES)[number];

export interface ProxmoxEmulator extends Listener {
  /** The origin of each node. `url` is that of the first. */
  urls: Record<NodeName, string>;
  cluster: ProxmoxCluster;
  /** Makes one node refuse connections, as when its web server is down. Others still reach it. */
  closeListener: (node: NodeName) => Promise<void>;
}

/** Answers the API as `node`, and the routes for looking inside. */
export function proxmoxHandler(cluster: ProxmoxCluster, node?: NodeName): Handler {
  return async (request, signal) => {
    if (!request.url.startsWith('/emulator/')) return cluster.handle(request, signal, node);
    const { control } = await import('./control.ts');
    return control(cluster, request);
  };
}

/** Serves each node on a loopback port of its own, with TLS for those that `tls` names. */
export async function startProxmoxEmulator({
  tls = {},
  ...options
}: ClusterOptions & {
  tls?: Partial<Record<NodeName, TlsIdentity>>;
} = {}): Promise<ProxmoxEmulator> {
  const cluster = createProxmoxCluster(options);
  const listeners = new Map<NodeName, Listener>();
  const close = async () => {
    await Promise.all(Array.from(listeners.values(), (listener) => listener.close()));
  };
  const serve = async (node: NodeName) => {
    const listener = await listen(proxmoxHandler(cluster, node), 0, '127.0.0.1', tls[node]);
    listeners.set(node, listener);
    return listener.url;
  };
  try {
    const urls = {
      pve1: await serve('pve1'),
      pve2: await serve('pve2'),
      pve3: await serve('pve3'),
    };
    return {
      url: urls.pve1,
      urls,
      cluster,
      close,
      closeListener: async (node) => listeners.get(node)?.close(),
    };
  } catch (error) {
    await close();
    throw error;
  }
}
