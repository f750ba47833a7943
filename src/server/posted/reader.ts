import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type {
  Configuration,
  MachineRequestOptions,
  Selection,
} from '../../config/configuration.ts';

/** Reads the maps and overrides of requests. It does not restrict them yet. */
export class PostedMapReader {
  async readMap(
    configuration: Configuration,
    map: string | object,
    options: MachineRequestOptions & { names?: string[] } = {},
  ): Promise<Selection> {
    const directory = await mkdtemp(join(tmpdir(), 'cloudctl-'));
    try {
      const file = join(directory, 'map');
      await writeFile(file, typeof map === 'string' ? map : JSON.stringify(map));
      return configuration.readMap(file, options);
    } finally {
      await rm(directory, { recursive: true });
    }
  }

  async readProfile(
    configuration: Configuration,
    profile: string,
    names: string[],
    options: MachineRequestOptions & { overrides?: Record<string, unknown> } = {},
  ): Promise<Selection> {
    return configuration.readProfile(profile, names, options);
  }

  async close(): Promise<void> {}
}
