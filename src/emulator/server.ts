import { isForProxmox } from './core/exchange.ts';
import { createComputeCloud, type ComputeCloud } from './gce/cloud.ts';
import type { CloudOptions } from './gce/options.ts';
import { listen, type Handler, type Listener } from './core/listen.ts';
import { createProxmoxCluster, type ProxmoxCluster } from './proxmox/cluster.ts';
import type { ClusterOptions } from './proxmox/options.ts';
import { proxmoxHandler } from './proxmox/server.ts';

export interface Emulator extends Listener {
  cloud: ComputeCloud;
  cluster: ProxmoxCluster;
}

interface EmulatorOptions extends CloudOptions {
  port?: number;
  host?: string;
  proxmox?: ClusterOptions;
}

/** Serves Compute Engine and, answering as its first node, the Proxmox cluster. */
export async function startEmulator({
  port = 0,
  host = '127.0.0.1',
  proxmox,
  ...options
}: EmulatorOptions = {}): Promise<Emulator> {
  const cloud = createComputeCloud(options);
  const cluster = createProxmoxCluster(proxmox);
  const handleProxmox = proxmoxHandler(cluster);
  const handle: Handler = async (request, signal) => {
    if (isForProxmox(request)) return handleProxmox(request, signal);
    if (!request.url.startsWith('/emulator/')) return cloud.handle(request, signal);
    const { control } = await import('./gce/control.ts');
    return control(cloud, request);
  };
  return { ...(await listen(handle, port, host)), cloud, cluster };
}
