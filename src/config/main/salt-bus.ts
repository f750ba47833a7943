import { join } from 'node:path';
import { RecordReader } from '../keys/reader.ts';
import type { Report } from '../model/report.ts';
import { SYSTEM_DIRECTORY, type Sources } from '../files/sources.ts';

export interface SaltBus {
  /** The path of the socket at which a master takes events. */
  socket: string;
  /** `salt_length_prefix`: each frame follows its length. */
  lengthPrefix: boolean;
}

const DEFAULT_SOCK_DIR = '/var/run/salt/master';

/**
 * Salt's default `sock_dir` goes with Salt's own directory. A project that merely lies on a master
 * must not fire its reactors unasked.
 */
export function readSaltBus(
  { directory, main, master }: Pick<Sources, 'directory' | 'main' | 'master'>,
  report: Report,
): SaltBus | undefined {
  const ofMain = new RecordReader(main.root, directory);
  const ofMaster = new RecordReader(master.root, directory);
  const byDefault = directory === SYSTEM_DIRECTORY ? DEFAULT_SOCK_DIR : undefined;
  const sockDir = ofMain.path('sock_dir') ?? ofMaster.path('sock_dir') ?? byDefault;
  const lengthPrefix = ofMain.boolean('salt_length_prefix') ?? false;
  report.include(ofMain.findings());
  report.include(ofMaster.findings(), { inUse: false });
  return sockDir ? { socket: join(sockDir, 'master_event_pull.ipc'), lengthPrefix } : undefined;
}
