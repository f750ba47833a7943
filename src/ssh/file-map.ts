import { readdir, stat } from 'node:fs/promises';
import { basename, join, posix } from 'node:path';
import type { InstallSettings } from '../config/model/deploy.ts';
import { DeployError, hasCode } from './error.ts';
import { CommandFailed, type Upload } from './session.ts';
import { quote, remotePath } from './shell.ts';
import type { RemoteWorkspace } from './workspace.ts';

interface Staging {
  /** Shell commands that make the folders, parents first. */
  folders: string[];
  files: Upload[];
}

/**
 * Uploads each entry to the workspace and copies it into place from there, so that nothing on the
 * machine has to change its owner. What the login user may write becomes theirs, the rest root's.
 */
export async function placeFiles(
  workspace: RemoteWorkspace,
  fileMap: InstallSettings['fileMap'],
): Promise<void> {
  const { session } = workspace;
  for (const [index, { local, remote }] of fileMap.entries()) {
    const folder = workspace.privatePath(`files-${index}`);
    const staged = posix.join(folder, basename(local));
    const staging: Staging = { folders: [`mkdir ${quote(folder)}`], files: [] };
    const kind = await stage(local, staged, staging, (missing) =>
      session.transcript.note(`${missing} of file_map does not exist, and was left out.`),
    );
    if (!kind) continue;

    const what = `Copying ${local} to ${remote}`;
    await workspace.run(what, ['set -e', ...staging.folders].join('\n'), 'sh', { sudo: false });
    await session.upload(staging.files);

    const target = remotePath(remote.endsWith('/') ? remote + basename(local) : remote);
    const source = kind === 'folder' ? `${staged}/.` : staged;
    const copy = `mkdir -p ${quote(posix.dirname(target))} && cp -R ${quote(source)} ${quote(target)}`;
    try {
      await session.run(what, copy, { sudo: false, quiet: session.settings.sudo });
    } catch (error) {
      if (!(error instanceof CommandFailed && session.settings.sudo)) throw error;
      await session.run(what, copy);
    }
  }
}

async function stage(
  local: string,
  path: string,
  staging: Staging,
  onMissing: (local: string) => void,
): Promise<'file' | 'folder' | undefined> {
  const entry = await stat(local).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) throw error;
    return onMissing(local);
  });
  if (!entry) return undefined;
  const mode = entry.mode & 0o777;
  if (entry.isFile()) {
    staging.files.push({ path, mode, localFile: local });
    return 'file';
  }
  if (!entry.isDirectory())
    throw new DeployError(`${local} of file_map is neither a file nor a folder.`);
  staging.folders.push(`mkdir -m ${(mode | 0o700).toString(8)} ${quote(path)}`);
  for (const name of await readdir(local)) {
    await stage(join(local, name), posix.join(path, name), staging, onMissing);
  }
  return 'folder';
}
