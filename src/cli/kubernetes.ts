/** The flags that make a daemon a Kubernetes operator. Without them, no part of one is loaded. */
import type { Command } from 'commander';
import type { Configuration } from '../config/configuration.ts';
import type { ApiClient, ClientParts } from '../server/kubernetes/api/client.ts';
import { nonEmpty } from './arguments.ts';
import { badInput } from './exit.ts';

export interface KubernetesFlags {
  kubernetes?: boolean;
  kubeconfig?: string;
}

type Connect = (configuration: Configuration, parts: ClientParts) => ApiClient;

export function addKubernetesFlags(command: Command): Command {
  return command
    .optionsGroup('Kubernetes:')
    .option('--kubernetes', "reconcile MachineMap resources, with the pod's service account")
    .option('--kubeconfig <file>', "the same, with this file's current context", nonEmpty);
}

/** Only the flags choose the API server: `KUBECONFIG` and `~/.kube` may name any cluster. */
export async function findApiServer(flags: KubernetesFlags): Promise<Connect | undefined> {
  if (!flags.kubernetes && !flags.kubeconfig) return undefined;
  const [{ ApiClient }, { kubeconfigReader }, { serviceAccountReader, SettingsError }] =
    await Promise.all([
      import('../server/kubernetes/api/client.ts'),
      import('../server/kubernetes/api/kubeconfig.ts'),
      import('../server/kubernetes/api/settings.ts'),
    ]);
  const readSettings = flags.kubeconfig
    ? kubeconfigReader(flags.kubeconfig, process.env)
    : serviceAccountReader(process.env);
  try {
    readSettings();
  } catch (error) {
    throw error instanceof SettingsError ? badInput(error.message) : error;
  }
  return ({ main }, parts) => {
    if (main.kubernetes.namespaces.size > 0) return new ApiClient(readSettings, parts);
    throw badInput(
      'The main file serves no namespace. Add "kubernetes: {namespaces: {NAME: {profiles: [GLOB]}}}" to it.',
    );
  };
}
