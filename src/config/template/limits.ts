export interface TemplateLimits {
  /** Characters of template text, over the map and every file that it loads. */
  source: number;
  /** Statements, expressions and items visited. */
  steps: number;
  /** Macro calls, includes and imports inside one another. */
  depth: number;
  /** Characters of rendered text. */
  output: number;
  /** Estimated bytes of all the strings, lists and dicts ever built, whether kept or not. */
  memory: number;
}
