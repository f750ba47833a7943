import { join } from 'node:path';
import { resolvePath } from '../files/read.ts';
import { RecordReader } from '../keys/reader.ts';
import type { Report } from '../model/report.ts';
import { SYSTEM_DIRECTORY, type Sources } from '../files/sources.ts';

const DEFAULT_PKI_DIR = '/etc/salt/pki/master';

/** The deploy keys that only the main file and the master's file have. */
export interface MainDeploySettings {
  pkiDir?: string;
  hashType: string;
  scriptSearchPath: string[];
  bootstrapUrl?: string;
  hasCloudGrains: boolean;
}

/**
 * Salt's default `pki_dir` goes with Salt's own directory. A project that merely lies on a master
 * must not change its keys unasked.
 */
export function readMainDeploySettings(
  { directory, main, master }: Pick<Sources, 'directory' | 'main' | 'master'>,
  report: Report,
): MainDeploySettings {
  const ofMain = new RecordReader(main.root, directory);
  const ofMaster = new RecordReader(master.root, directory);
  const byDefault = directory === SYSTEM_DIRECTORY ? DEFAULT_PKI_DIR : undefined;
  const searchPath = ofMain.names('deploy_scripts_search_path') ?? [];
  const settings = {
    pkiDir: (ofMain.path('pki_dir') ?? ofMaster.path('pki_dir') ?? byDefault) || undefined,
    hashType: ofMain.string('hash_type') ?? ofMaster.string('hash_type') ?? 'sha256',
    scriptSearchPath:
      searchPath.length > 0
        ? searchPath.map((path) => resolvePath(directory, path))
        : [join(directory, 'cloud.deploy.d')],
    bootstrapUrl: ofMain.string('bootstrap_script_url'),
    hasCloudGrains: ofMain.boolean('enable_cloud_grains') ?? true,
  };
  report.include(ofMain.findings());
  report.include(ofMaster.findings(), { inUse: false });
  return settings;
}
