/** Only the command line opens the file that a function's argument names, so that no request can have a daemon open one. */
import { statSync } from 'node:fs';
import { readText, resolvePath } from '../config/files/read.ts';
import { drivers } from '../drivers/builtin.ts';
import { readLiteral } from '../drivers/kit/arguments.ts';
import { badInput } from './exit.ts';
import type { DriverCall } from './service.ts';

const LARGEST_FILE = 16_384;

/** Puts each file's text in the place of its path. A file of the wrong kind, such as a private key, goes nowhere. */
export async function withFileTexts(driver: string, call: DriverCall): Promise<DriverCall> {
  const offering = await drivers.find(({ dialect }) => dialect.driver === driver)?.offering?.();
  const args = { ...call.args };
  for (const [key, parameter] of Object.entries(offering?.functions[call.name]?.parameters ?? {})) {
    const path = args[key];
    if (!parameter.isFile || path === undefined) continue;
    const text = textOf(resolvePath(process.cwd(), path));
    if (text === undefined || parameter.read(text, readLiteral) === undefined) {
      throw badInput(`${call.name}: "${key}" must be a file with ${parameter.expected}.`);
    }
    args[key] = text;
  }
  return { ...call, args };
}

function textOf(path: string): string | undefined {
  try {
    const stats = statSync(path);
    const text = stats.isFile() && stats.size <= LARGEST_FILE && readText(path);
    return typeof text === 'string' ? text : undefined;
  } catch {
    return undefined;
  }
}
