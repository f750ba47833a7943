import { Problem } from '../problem.ts';

const NO_CATALOGUE = "Ask the cloud's own tools.";

/** What salt-cloud's runner does and cloudctl does not, each with what to do instead. */
export const UNSUPPORTED = {
  'cloud.create':
    'A profile sets the bounds of what a request may ask for. Use cloud.profile with "vm_overrides".',
  'cloud.select_query': 'Use cloud.full_query, and pick the fields.',
  'cloud.list_images': NO_CATALOGUE,
  'cloud.list_sizes': NO_CATALOGUE,
  'cloud.list_locations': NO_CATALOGUE,
  'cloud.action':
    'The actions are start, stop, reboot, destroy and show_instance, on "instance" or "instances".',
};

export function isUnsupported(fun: string): fun is keyof typeof UNSUPPORTED {
  return Object.hasOwn(UNSUPPORTED, fun);
}

export function unsupported(fun: keyof typeof UNSUPPORTED, what: string = fun): Problem {
  return new Problem(501, `cloudctl does not support ${what}. ${UNSUPPORTED[fun]}`);
}
