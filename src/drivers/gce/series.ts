/**
 * What each machine series cannot have, from Google's comparison of the series: the API tells only by
 * refusing. A series that is not named here is taken to have everything.
 */
const HYPERDISK_ONLY = 'a4 a4x c4 c4a c4d g4 h4d m4 n4 n4a n4d x4'.split(' ');
const WITHOUT_PD_STANDARD = 'a3 c3 c3d g2 h3 m3 z3'.split(' ');
const WITHOUT_HYPERDISK_BALANCED = 'c2 c2d e2 f1 g1 n1 n2 n2d t2a t2d'.split(' ');
const WITHOUT_LOCAL_SSD = 'e2 f1 g1 h3 m2 m4 n4 n4a n4d t2a t2d x4'.split(' ');
/** GPUs are attached to N1 alone. The accelerator-optimised series come with theirs. */
const WITHOUT_GPUS = /^(?!n1$)(?:[cefhmntxz]\d|g1$)/;

export const seriesOf = (size: string): string =>
  size.startsWith('custom-') ? 'n1' : size.replace(/-.*/, '');

/** A type to use in its place, if the series refuses that one. */
export function diskTypeInPlaceOf(type: string, size: string): string | undefined {
  const series = seriesOf(size);
  if (HYPERDISK_ONLY.includes(series) && type.startsWith('pd-')) return 'hyperdisk-balanced';
  const isRefused =
    (type === 'pd-standard' && WITHOUT_PD_STANDARD.includes(series)) ||
    (type === 'hyperdisk-balanced' && WITHOUT_HYPERDISK_BALANCED.includes(series));
  return isRefused ? 'pd-balanced' : undefined;
}

export const takesLocalSsds = (size: string): boolean =>
  !WITHOUT_LOCAL_SSD.includes(seriesOf(size));

export const takesGpus = (size: string): boolean => !WITHOUT_GPUS.test(seriesOf(size));
