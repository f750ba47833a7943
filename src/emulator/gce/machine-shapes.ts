export interface Shape {
  guestCpus: number;
  memoryMb: number;
  isSharedCpu: boolean;
}

const SHARED_CORE = new Map<string, Shape>([
  ['f1-micro', { guestCpus: 1, memoryMb: 614, isSharedCpu: true }],
  ['g1-small', { guestCpus: 1, memoryMb: 1740, isSharedCpu: true }],
  ['e2-micro', { guestCpus: 2, memoryMb: 1024, isSharedCpu: true }],
  ['e2-small', { guestCpus: 2, memoryMb: 2048, isSharedCpu: true }],
  ['e2-medium', { guestCpus: 2, memoryMb: 4096, isSharedCpu: true }],
]);

export const MACHINE_TYPES = [
  ...SHARED_CORE.keys(),
  ...[2, 4, 8].map((cpus) => `e2-standard-${cpus}`),
  ...[1, 2, 4, 8].map((cpus) => `n1-standard-${cpus}`),
  ...[2, 4].map((cpus) => `n2-standard-${cpus}`),
  'n4-standard-2',
  't2a-standard-1',
];

const CUSTOM = /^(?:([a-z]\w*)-)?custom-(\d{1,3}|micro|small|medium)-(\d{1,8})(?:-ext)?$/;
const CUSTOM_FAMILIES = ['n1', 'n2', 'n2d', 'n4', 'e2', 'g2'];

export const familyOf = (machineType: string): string =>
  machineType.startsWith('custom-') ? 'n1' : machineType.slice(0, machineType.indexOf('-'));

export const isArm = (machineType: string): boolean => /^[a-z]\d+a$/.test(familyOf(machineType));

/** Read from the name, so that it serves for types that the catalogue lacks. */
export function shapeOf(machineType: string): Shape {
  const sharedCore = SHARED_CORE.get(machineType);
  if (sharedCore) return sharedCore;

  const [, , cpus, memoryMb] = CUSTOM.exec(machineType) ?? [];
  if (cpus) {
    const isSharedCpu = Number.isNaN(Number(cpus));
    return { guestCpus: isSharedCpu ? 2 : Number(cpus), memoryMb: Number(memoryMb), isSharedCpu };
  }
  const guestCpus = Number(/-(\d{1,4})(?:-|$)/.exec(machineType)?.[1] ?? 2);
  const memoryPerCpu = familyOf(machineType) === 'n1' ? 3840 : 4096;
  return { guestCpus, memoryMb: guestCpus * memoryPerCpu, isSharedCpu: false };
}

export function isValidCustomType(machineType: string): boolean {
  if (!CUSTOM.test(machineType)) return false;
  const family = familyOf(machineType);
  const { guestCpus, memoryMb, isSharedCpu } = shapeOf(machineType);
  if (!CUSTOM_FAMILIES.includes(family) || memoryMb === 0 || memoryMb % 256 !== 0) return false;
  if (isSharedCpu) return family === 'e2';
  return guestCpus === 1 ? family === 'n1' : guestCpus > 0 && guestCpus % 2 === 0;
}
