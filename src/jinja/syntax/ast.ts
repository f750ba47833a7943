import type { Place } from '../../base/diagnostic.ts';
import type { ArithmeticOperator } from '../python/operators.ts';
import type { ComparisonOperator } from '../python/compare.ts';

export type Constant = string | bigint | number | boolean | null;
export type DataFormat = 'yaml' | 'json' | 'text';

export type CallArgument =
  | { kind: 'positional' | '*' | '**'; value: Expression }
  | { kind: 'keyword'; name: string; value: Expression };

/** A filter or a test, without its subject. */
export interface Application {
  name: string;
  args: CallArgument[];
  at: Place;
}

export type Expression = { at: Place } & (
  | { kind: 'constant'; value: Constant }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple'; items: Expression[] }
  | { kind: 'dict'; entries: [Expression, Expression][] }
  | { kind: 'attribute'; subject: Expression; name: string }
  | { kind: 'item'; subject: Expression; key: Expression }
  | { kind: 'slice'; subject: Expression; bounds: (Expression | undefined)[] }
  | { kind: 'call'; callee: Expression; args: CallArgument[] }
  | { kind: 'filter' | 'test'; subject: Expression; name: string; args: CallArgument[] }
  | { kind: 'not' | 'negative' | 'positive'; operand: Expression }
  | { kind: 'binary'; operator: BinaryOperator; left: Expression; right: Expression }
  | { kind: 'compare'; first: Expression; rest: [ComparisonOperator, Expression][] }
  | { kind: 'conditional'; condition: Expression; value: Expression; otherwise?: Expression }
);

export type BinaryOperator = ArithmeticOperator | '~' | 'and' | 'or';

export type AssignmentTarget =
  | { kind: 'name'; name: string }
  | { kind: 'attribute'; namespace: string; name: string }
  | { kind: 'unpack'; targets: AssignmentTarget[] };

export interface MacroDefinition {
  name: string;
  parameters: { name: string; fallback?: Expression }[];
  /** A macro accepts what its parameters do not cover only if its body asks for it. */
  uses: { varargs: boolean; kwargs: boolean };
  body: Statement[];
}

export interface FileReference {
  name: Expression;
  /** Whether the file sees the variables of the place that loads it. */
  withContext: boolean;
}

export type Statement = { at: Place } & (
  | { kind: 'text'; text: string }
  | { kind: 'print' | 'do'; value: Expression }
  | { kind: 'if'; branches: [Expression, Statement[]][]; otherwise: Statement[] }
  | {
      kind: 'for';
      target: AssignmentTarget;
      items: Expression;
      condition?: Expression;
      recursive: boolean;
      body: Statement[];
      otherwise: Statement[];
    }
  | { kind: 'break' | 'continue' }
  | { kind: 'set'; target: AssignmentTarget; value: Expression }
  /** Block `set` and `load_yaml` have a target; a `filter` block has none, and prints. */
  | { kind: 'capture'; target?: AssignmentTarget; filters: Application[]; body: Statement[] }
  | { kind: 'with'; bindings: [AssignmentTarget, Expression][]; body: Statement[] }
  | { kind: 'macro'; macro: MacroDefinition }
  | { kind: 'call'; callee: Expression; args: CallArgument[]; caller: MacroDefinition }
  | { kind: 'include'; file: FileReference; ignoreMissing: boolean }
  | { kind: 'import'; file: FileReference; alias: string; format?: DataFormat }
  | { kind: 'from'; file: FileReference; names: { name: string; alias: string }[] }
);

export type StatementOf<Kind extends Statement['kind']> = Extract<Statement, { kind: Kind }>;
