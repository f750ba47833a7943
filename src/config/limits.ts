/** Each is far above what a map of 50,000 machines needs. docs/configuration.md lists them. */
export const LIMITS = {
  fileBytes: 64 * 1024 * 1024,
  /** Lists and mappings inside one another. */
  depth: 64,
  /** In one file, with its aliases expanded. Long text counts once for each 64 characters. */
  values: 5_000_000,
  /** In one layer of the configuration, or one map with its includes. */
  files: 5_000,
  machines: 250_000,
} as const;

export const formatCount = (count: number): string => count.toLocaleString('en-US');
