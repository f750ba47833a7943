/** Decides which role each call of salt-api needs, and how the daemon answers it. */
import { basename } from 'node:path';
import { queryNodes } from '../../app/functions/nodes.ts';
import type { PlanRequest } from '../../app/runs/request.ts';
import {
  destruction,
  meaningOf,
  type Meaning,
  type RunMeaning,
} from '../../app/salt-calls/meaning.ts';
import { RefusedError } from '../../base/refused.ts';
import { heldMapsIn, type ScopedFiles } from '../../app/scope/files.ts';
import type { Role } from '../../app/scope/caller.ts';
import { HttpProblem } from '../problem.ts';
import type { PostedCall } from './calls.ts';
import { act, isPowerAction, type CallContext } from './machines.ts';
import { callProvider, catalogue, checkAction, checkFunction } from './providers.ts';

/** A call comes to a run, or to something that is answered on the spot. */
export type SaltJob = {
  role: Role;
  /** It reaches what belongs to no one machine, so a caller with a scope is refused. */
  isBeyondScopes?: boolean;
  check?: (asker: CallContext) => Promise<void>;
  /** The result of its run also lists the names that mean no machine. */
  listsNotFound?: boolean;
} & (RunMeaning | { answer: (asker: CallContext) => Promise<Record<string, unknown>> });

/** Checks a call, and does nothing yet. */
export function jobFor(call: PostedCall, files: ScopedFiles): SaltJob {
  const job = jobOf(readCall(call), files);
  if (call.isAsync && 'answer' in job) {
    throw new HttpProblem(
      400,
      `This ${call.fun} starts no run to look up later. Use the client "runner".`,
    );
  }
  return job;
}

function readCall(call: PostedCall): Meaning {
  try {
    return meaningOf(call);
  } catch (error) {
    throw error instanceof RefusedError ? new HttpProblem(400, error.message) : error;
  }
}

function jobOf(meaning: Meaning, files: ScopedFiles): SaltJob {
  switch (meaning.kind) {
    case 'run': {
      const request = withHeldMap(meaning.request, files);
      const role = request.hard || request.provider !== undefined ? 'admin' : 'provision';
      return { ...meaning, request, role };
    }
    case 'query':
      return {
        role: 'read',
        answer: ({ context }) => queryNodes(context.runtime.openClouds(), meaning.form),
      };
    case 'catalogue':
      return {
        role: 'read',
        isBeyondScopes: true,
        answer: (asker) => catalogue(asker, meaning.catalogue, meaning.provider),
      };
    case 'function': {
      const { provider, name, args } = meaning;
      return {
        role: 'admin',
        isBeyondScopes: true,
        check: (asker) => checkFunction(asker, provider, name, args),
        answer: (asker) => callProvider(asker, provider, name, args),
      };
    }
    default: {
      const { name, names, args } = meaning;
      const check = (asker: CallContext) => checkAction(asker, name, args);
      if (name === 'destroy') {
        return { ...destruction(names), role: 'provision', check, listsNotFound: true };
      }
      const isBeyondScopes = name !== 'show_instance' && !isPowerAction(name);
      return {
        role: roleFor(name),
        isBeyondScopes,
        check,
        answer: (asker) => act(asker, name, names, args),
      };
    }
  }
}

/** The path is only compared with a listing, and never opened. */
function withHeldMap({ map_file: path, ...request }: PlanRequest, files: ScopedFiles): PlanRequest {
  if (path === undefined) return request;
  const held = heldMapsIn(files).find((map) => map.path === path || map.file === path);
  return { ...request, map_name: held ? basename(held.file) : path };
}

/** A driver's own actions reach beyond any profile: `attach_disk` takes any disk of the project. */
function roleFor(action: string): Role {
  if (action === 'show_instance') return 'read';
  return isPowerAction(action) ? 'provision' : 'admin';
}
