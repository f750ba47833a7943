/** Each is far above what a map of 50,000 machines needs. docs/reference/configuration.md lists them. */
export const LIMITS = {
  fileBytes: 64 * 1024 * 1024,
  /** Lists and mappings inside one another. */
  depth: 64,
  /** The values in one file, with its aliases expanded. Long text counts once per 64 characters. */
  values: 5_000_000,
  /** The files in one layer of the configuration, or in one map with its includes. */
  files: 5_000,
  machines: 250_000,
  /** The machines that references stand for, summed over a map with each glob expanded. */
  referredMachines: 2_000_000,
} as const;

/**
 * These limits apply to a map or overrides posted to the daemon. docs/reference/posted-maps.md
 * lists them.
 */
export const POSTED_LIMITS = {
  machines: 20_000,
  template: { steps: 10_000_000, output: 8_000_000, memory: 128_000_000 },
  /** The machines' settings as JSON, each with all that it inherits. */
  specBytes: 64 * 1024 * 1024,
  /** The daemon has to hide each one, and to seal those that the request holds. */
  secretsPerMachine: 100,
  sealedSecrets: 20_000,
  diagnostics: 200,
  diagnosticCharacters: 2000,
} as const;

/** The first call loads the locale's data, which is slow, so no module calls this as it loads. */
export const formatCount = (count: number): string => count.toLocaleString('en-US');
