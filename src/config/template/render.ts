import type { Diagnostic } from '../diagnostic.ts';
import type { TemplateLimits } from './limits.ts';

export type { TemplateLimits };

export interface TemplateRequest {
  file: string;
  source: string;
  /** Plain data. */
  variables: Record<string, unknown>;
  /**
   * For include, import, from-import and import_yaml/json/text, all of which are refused without it.
   * Returns undefined when there is no such file.
   */
  load?: (name: string, from: string) => { file: string; source: string } | undefined;
  /** Salt's YAML dialect. Throws an Error with a message. */
  parseYaml: (source: string, file: string) => unknown;
  limits?: Partial<TemplateLimits>;
}

export type Rendering =
  | {
      text: string;
      /** The template line that produced a line (from 1) of `text`. */
      placeOf(line: number): { file: string; line: number };
    }
  | { diagnostic: Diagnostic };

export function renderTemplate({ file, source }: TemplateRequest): Rendering {
  if (!/\{[{%#]/.test(source)) return { text: source, placeOf: (line) => ({ file, line }) };
  const detail = 'This build cannot render Jinja yet.';
  const at = { file, line: 1, column: 1 };
  return { diagnostic: { severity: 'error', summary: 'Unsupported template', detail, at } };
}
