import { execFile } from 'node:child_process';

/** The system's Python, which sees Debian's python3-* packages. */
export const PYTHON = process.env.CLOUDCTL_TEST_PYTHON ?? '/usr/bin/python3';

/** Runs Python with `input` on standard input, and resolves to its standard output. */
export function runPython(args, { input = '', env = {} } = {}) {
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...env }, maxBuffer: 256 * 1024 * 1024 };
    const child = execFile(PYTHON, args, options, (error, stdout, stderr) => {
      if (error) reject(new Error(`Python failed: ${stderr || error.message}`));
      else resolve(stdout);
    });
    child.stdin.end(input);
  });
}
