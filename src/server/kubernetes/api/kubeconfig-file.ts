/** The format of a kubeconfig. As in client-go, only the entries of one context must be sound. */
import { loadAll, YAML11_SCHEMA, YAMLException } from 'js-yaml';
import { z } from 'zod';
import { SettingsError } from './settings.ts';

/** Go reads a null or an empty string as it reads a key that is left out. */
const optional = <T extends z.ZodType>(type: T) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), type.optional());

const text = optional(z.string());
const entries = optional(z.array(z.looseObject({ name: z.unknown() })));

const File = z.object({
  'current-context': text,
  contexts: entries,
  clusters: entries,
  users: entries,
});

const Context = z.object({ cluster: z.string(), user: text });

const Cluster = z.object({
  server: z.string(),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': optional(z.boolean()),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: entries,
});

const Exec = z.object({
  apiVersion: z.enum(['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1']),
  command: z.string().min(1),
  args: optional(z.array(z.string())),
  env: optional(z.array(z.object({ name: z.string().min(1), value: text }))),
  installHint: text,
  provideClusterInfo: optional(z.boolean()),
  interactiveMode: optional(z.enum(['Never', 'IfAvailable', 'Always'])),
});

const User = z.looseObject({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  exec: optional(Exec),
});

export type Cluster = z.infer<typeof Cluster>;
export type Exec = z.infer<typeof Exec>;
export type User = z.infer<typeof User>;

export interface KubeContext {
  name: string;
  cluster: Cluster;
  user: User;
}

/** Gives the context of that name, or else the current one. */
export function parseKubeconfig(yaml: string, contextName?: string): KubeContext {
  const file = check(File, firstDocument(yaml) ?? {}, 'the file');
  const name = contextName ?? file['current-context'];
  if (!name) {
    throw new SettingsError(
      'It has no current-context. Set one with "kubectl config use-context".',
    );
  }
  const find = <T>(kind: 'context' | 'cluster' | 'user', wanted: string, type: z.ZodType<T>) => {
    const [entry, twin] = file[`${kind}s`]?.filter((one) => one.name === wanted) ?? [];
    if (entry && !twin) return check(type, entry[kind] ?? {}, `the ${kind} "${wanted}"`);
    throw new SettingsError(`It has ${twin ? 'more than one' : 'no'} ${kind} named "${wanted}".`);
  };
  const { cluster, user } = find('context', name, Context);
  return {
    name,
    cluster: find('cluster', cluster, Cluster),
    user: user === undefined ? {} : find('user', user, User),
  };
}

function firstDocument(yaml: string): unknown {
  try {
    return loadAll(yaml, { schema: YAML11_SCHEMA })[0];
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a credential.
    const line = error instanceof YAMLException ? error.mark?.line : undefined;
    throw new SettingsError(
      `It is not valid YAML${line === undefined ? '' : `, at line ${line + 1}`}.`,
    );
  }
}

function check<T>(type: z.ZodType<T>, value: unknown, where: string): T {
  const { data, error } = type.safeParse(value);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) =>
    [path.join('.'), message.replace(/^Invalid \w+: /, '').replace('undefined', 'nothing')]
      .filter(Boolean)
      .join(': '),
  );
  throw new SettingsError(`In ${where}, ${faults.join('; ')}.`);
}
