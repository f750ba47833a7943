import { ageOf } from '../../base/clock.ts';
import type { DeployDriver, Machine, Write } from '../contract/driver.ts';
import { isFailure } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { readConsole } from './instances/console.ts';
import type { Instances } from './instances/instances.ts';
import { MARKS } from './tags/marks.ts';

/** Within this time of its start, an instance that has cloud-init shows that on its console. */
const BOOT_MS = 60_000;
/** cloud-init prints the keys only after the user data has run, which may take any time. */
const CLOUD_INIT_MS = 180_000;

const KEY_BLOCK = /-----BEGIN SSH HOST KEY KEYS-----([^]*?)-----END SSH HOST KEY KEYS-----/g;
const KEY = /\b(?:ssh-(?:ed25519|rsa)|ecdsa-sha2-nistp\d+) AAAA[\w+/]+=*/g;

export class Ec2Deploys implements DeployDriver {
  readonly hostKeysAreFleeting = true;
  private readonly api: Ec2Api;
  private readonly instances: Instances;
  /** This host's clock may be behind EC2's, so a wait is also counted from its first question. */
  private readonly firstAskedAt = new Map<string, number>();

  constructor(api: Ec2Api, instances: Instances) {
    this.api = api;
    this.instances = instances;
  }

  async markDeployed(machine: Machine, _deployment: unknown, write: Write): Promise<void> {
    await this.instances
      .setTags(machine, { [MARKS.deploy]: null }, write)
      .catch((error: unknown) => {
        if (!isFailure(error, 'not-found')) throw error;
      });
  }

  /** Reads the keys that cloud-init prints on the console. Not every image prints any. */
  async hostKeysOf(machine: Machine): Promise<string[] | undefined> {
    const output = await this.consoleOf(machine);
    if (output === undefined) return undefined;
    const keys = [...output.matchAll(KEY_BLOCK)].at(-1)?.[1]?.match(KEY);
    if (keys) return keys;
    if (/Cloud-init v\. \S+ finished/i.test(output)) return undefined;

    const askedAt = this.firstAskedAt.get(machine.id) ?? Date.now();
    this.firstAskedAt.set(machine.id, askedAt);
    const startedAt = Math.min(askedAt, Date.parse(String(machine.extra['launchTime'])) || askedAt);
    return ageOf(startedAt) < (/cloud-init/i.test(output) ? CLOUD_INIT_MS : BOOT_MS)
      ? []
      : undefined;
  }

  /** Resolves to undefined if the credential may not read it. */
  private async consoleOf({ id, location }: Machine): Promise<string | undefined> {
    try {
      return (await readConsole(this.api.in(location), id)).text;
    } catch (error) {
      if (isFailure(error, 'denied')) return undefined;
      if (isFailure(error, 'not-found')) return '';
      throw error;
    }
  }
}
