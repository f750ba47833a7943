/**
 * Writes out the package's exports as the compiler sees them. A type that is not exported is spelt
 * out wherever it is used, so that neither its name nor its file appears.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { API, SignatureKind, SymbolFlags } from 'typescript/sync';
import { ROOT } from '../support/cli.ts';

const indent = (text) => text.replaceAll(/^/gm, '  ');
const block = (lines) => (lines.length > 0 ? `{\n${indent(lines.join('\n'))}\n}` : '{}');
const angled = (texts) => (texts.length > 0 ? `<${texts.join(', ')}>` : '');
const byName = (a, b) => (a.name < b.name ? -1 : 1);
const isForeign = (symbol) => symbol.declarations.some(({ path }) => !path.startsWith(SOURCES));

const SOURCES = join(ROOT, 'src');

/** Gives the text of each entry point, by its name in package.json. */
export function describeEntryPoints() {
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const api = new API({ cwd: ROOT });
  try {
    const snapshot = api.createSnapshot({ openProjects: [join(ROOT, 'tsconfig.json')] });
    const [{ checker }] = snapshot.getProjects();
    const entries = Object.entries(exports)
      .filter(([, { types }]) => types)
      .map(([path, { types }]) => {
        const source = join(SOURCES, types.replace('./dist/', '').replace('.d.ts', '.ts'));
        return [join('cloudctl', path), exportsOf(checker, source)];
      });
    const all = entries.flatMap(([, exported]) => exported);
    const printer = new Printer(checker, new Map(all.map(({ name, symbol }) => [symbol.id, name])));
    return entries.map(([entry, exported]) => {
      return [entry, `${exported.flatMap((one) => printer.declarations(one)).join('\n\n')}\n`];
    });
  } finally {
    api.close();
  }
}

function exportsOf(checker, source) {
  return checker
    .getExportsOfModule(checker.getSymbolOfSourceFile(source))
    .toSorted(byName)
    .map((symbol) => ({
      name: symbol.name,
      symbol: symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
    }));
}

class Printer {
  #checker;
  #publicNames;
  /** The types that are being spelt out, outermost first. */
  #open = [];

  constructor(checker, publicNames) {
    this.#checker = checker;
    this.#publicNames = publicNames;
  }

  declarations({ name, symbol }) {
    const texts = [];
    if (symbol.flags & SymbolFlags.Type) {
      const type = this.#checker.getDeclaredTypeOfSymbol(symbol);
      const parameters = type.isClassOrInterface()
        ? type.getLocalTypeParameters()
        : type.getAliasTypeArguments();
      texts.push(`type ${name}${this.#typeParameters(parameters)} = ${this.#spell(type)}`);
    }
    if (symbol.flags & SymbolFlags.Value) {
      texts.push(`value ${name}: ${this.#spell(this.#checker.getTypeOfSymbol(symbol))}`);
    }
    return texts;
  }

  #print = (type) => {
    const alias = this.#publicNames.get(type.getAliasSymbol()?.id);
    if (alias) return alias + angled(type.getAliasTypeArguments().map(this.#print));
    const name = this.#nameOf(type);
    if (!name) return this.#spell(type);
    const given = type.isTypeReference() ? this.#checker.getTypeArguments(type) : [];
    return name + angled(given.map(this.#print));
  };

  /** An interface or a class keeps its name if it is exported, or belongs to the language. */
  #nameOf(type) {
    const symbol = type.isObjectType() && type.getSymbol();
    if (!symbol || !(symbol.flags & (SymbolFlags.Interface | SymbolFlags.Class))) return undefined;
    return isForeign(symbol) ? symbol.name : this.#publicNames.get(symbol.id);
  }

  #spell(type) {
    const depth = this.#open.toReversed().indexOf(type.id);
    if (depth >= 0) return `(the type ${depth + 1} out)`;
    this.#open.push(type.id);
    const text = this.#structure(type);
    this.#open.pop();
    return text;
  }

  #structure(type) {
    const parts = (sign) =>
      [...new Set<string>(type.getTypes().map(this.#print))].sort().join(sign);
    if (type.isUnionType()) return parts(' | ').replace('false | true', 'boolean');
    if (type.isIntersectionType()) return `(${parts(' & ')})`;
    if (type.isTupleType()) {
      return `[${this.#checker.getTypeArguments(type).map(this.#print).join(', ')}]`;
    }
    if (!type.isObjectType()) return this.#checker.typeToString(type);

    const signatures = (kind) =>
      this.#checker.getSignaturesOfType(type, kind).map((one) => this.#signature(one));
    const calls = signatures(SignatureKind.Call);
    const members = [
      ...signatures(SignatureKind.Construct).map((text) => `new ${text}`),
      ...type.getIndexInfos().map((index) => this.#index(index)),
      ...this.#properties(type),
    ];
    return calls.length === 1 && members.length === 0
      ? `(${calls[0]})`
      : block([...calls, ...members]);
  }

  #index({ keyType, valueType, isReadonly }) {
    return `${isReadonly ? 'readonly ' : ''}[${this.#print(keyType)}]: ${this.#print(valueType)}`;
  }

  #properties(type) {
    return type
      .getProperties()
      .filter((property) => this.#isPublic(property))
      .map((property) => {
        // The compiler numbers the names of symbols, such as `__@iterator@12`.
        const name = property.name.replace(/^__@(\w+)@\d+$/, '[$1]');
        const optional = property.flags & SymbolFlags.Optional ? '?' : '';
        const readonly = this.#checker.isReadonlySymbol(property) ? 'readonly ' : '';
        const text = this.#print(this.#checker.getTypeOfSymbol(property));
        return { name, line: `${readonly}${name}${optional}: ${text}` };
      })
      .toSorted(byName)
      .map(({ line }) => line);
  }

  /** The build leaves what is marked as internal out of the declarations. */
  #isPublic(property) {
    if (property.name.includes('#') || property.name === 'prototype') return false;
    return !property.getJsDocTags(this.#checker).some(({ name }) => name === 'internal');
  }

  #signature(signature) {
    const parameters = signature.getParameters().map((parameter, index, all) => {
      const text = this.#print(this.#checker.getTypeOfSymbol(parameter));
      if (signature.hasRestParameter && index === all.length - 1) return `...${text}`;
      const node = parameter.valueDeclaration?.resolve();
      return node?.questionToken || node?.initializer ? `optional ${text}` : text;
    });
    const generics = this.#typeParameters(signature.getTypeParameters());
    return `${generics}(${parameters.join(', ')}) => ${this.#print(signature.getReturnType())}`;
  }

  #typeParameters(parameters) {
    const clause = (word, type) => (type ? ` ${word} ${this.#print(type)}` : '');
    const textOf = (parameter) =>
      this.#print(parameter) +
      clause('extends', this.#checker.getConstraintOfTypeParameter(parameter)) +
      clause('=', this.#checker.getDefaultFromTypeParameter(parameter));
    return angled(parameters.map(textOf));
  }
}
