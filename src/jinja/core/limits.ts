import { limitError } from './errors.ts';

export interface TemplateLimits {
  /** Characters of template text, over the map and every file that it loads. */
  source: number;
  /** Statements, expressions and items visited. */
  steps: number;
  /** Blocks, brackets, macro calls, loaded files and data inside one another. */
  depth: number;
  /** Characters of rendered text. */
  output: number;
  /** Estimated bytes of all the strings, lists and dicts ever built, whether kept or not. */
  memory: number;
}

const DEFAULT_LIMITS: TemplateLimits = {
  source: 64_000_000,
  steps: 50_000_000,
  depth: 200,
  output: 64_000_000,
  memory: 512_000_000,
};

/** The engine's own string routines get through about this many characters in the time of a step. */
const CHARACTERS_PER_STEP = 16;

// Rendering is synchronous, so one meter serves every operation without being handed to each.
let limits = DEFAULT_LIMITS;
let used = { source: 0, steps: 0, depth: 0, memory: 0 };

/** Runs `work` on a fresh meter. The functions below throw once it passes a limit. */
export function metered<Result>(overrides: Partial<TemplateLimits>, work: () => Result): Result {
  const outer = { limits, used };
  limits = { ...DEFAULT_LIMITS, ...overrides };
  used = { source: 0, steps: 0, depth: 0, memory: 0 };
  try {
    return work();
  } finally {
    ({ limits, used } = outer);
  }
}

function exceeded(limit: keyof TemplateLimits, unit: string, advice: string): Error {
  const amount = limits[limit].toLocaleString('en-US');
  return limitError(`The template needs more than ${amount} ${unit}. ${advice}`);
}

export function spend(steps: number): void {
  used.steps += steps;
  if (used.steps > limits.steps) {
    throw exceeded('steps', 'steps', 'Look for a loop that runs far more often than intended.');
  }
}

export function spendOnScan(characters: number): void {
  spend(Math.ceil(characters / CHARACTERS_PER_STEP));
}

/** Call this before building the value, so that a refusal costs nothing. */
export function reserve(bytes: number): void {
  used.memory += bytes;
  if (used.memory > limits.memory) {
    const advice = 'Look for a huge range or repetition, and grow lists with append, not with +.';
    throw exceeded('memory', 'bytes of memory', advice);
  }
}

export function reserveText(characters: number): void {
  reserve(16 + 2 * Math.max(characters, 0));
}

/** Counts the memory of a list whose values exist already. */
export function reserveList(items: number): void {
  reserve(48 + 8 * items);
}

/** Counts the memory of list items that are new themselves: numbers or short strings. */
export function reserveNewItems(items: number): void {
  reserve(32 * items);
  spend(items);
}

export function countSource(characters: number): void {
  used.source += characters;
  if (used.source > limits.source) {
    throw exceeded('source', 'characters of source', 'Split the map.');
  }
}

export function checkOutput(characters: number): void {
  if (characters > limits.output) {
    throw exceeded('output', 'characters of output', 'Check its loops, or split the map.');
  }
}

export function nested<Result>(work: () => Result): Result {
  if (used.depth >= limits.depth) {
    const advice = 'Look for a macro, a file or a list that contains itself.';
    throw exceeded('depth', 'levels of nesting', advice);
  }
  used.depth += 1;
  try {
    return work();
  } finally {
    used.depth -= 1;
  }
}
