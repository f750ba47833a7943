/** All that a program can be written against, as one line for each thing. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { saltCommand } from '../../src/cli/salt/flags.ts';
import { SUBCOMMANDS } from '../../src/cli/subcommands.ts';
import { COMMON_MACHINE_KEYS, MAIN_KEYS, STRUCTURE_KEYS } from '../../src/config/keys/names.ts';
import { dialects, drivers } from '../../src/drivers/builtin.ts';
import { actionsOf, functionsOf } from '../../src/app/functions/functions.ts';
import { CATALOGUE } from '../../src/events/catalogue.ts';
import { openSite, ROOT } from '../support/cli.ts';
import { startDaemon } from '../support/daemon.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

function* flagsOf(command, path) {
  for (const { short, long } of command.options) {
    for (const flag of [short, long].filter(Boolean)) yield `flag ${path} ${flag}`;
  }
  for (const child of command.commands) yield* flagsOf(child, `${path} ${child.name()}`);
}

async function* commandLine() {
  yield* flagsOf(saltCommand(), 'cloudctl');
  for (const subcommand of SUBCOMMANDS) {
    yield `subcommand ${subcommand.name}`;
    yield* flagsOf((await subcommand.load()).define(), `cloudctl ${subcommand.name}`);
  }
  for (const driver of drivers) {
    const signatures = [...(await functionsOf(driver)), ...(await actionsOf(driver))];
    for (const { name, arguments: taken } of signatures) {
      const subject = `function ${driver.dialect.driver} ${name}`;
      yield subject;
      for (const argument of taken) yield `${subject} ${argument.name}`;
    }
  }
}

function* keys() {
  for (const key of [...MAIN_KEYS, ...COMMON_MACHINE_KEYS, ...STRUCTURE_KEYS]) yield `key ${key}`;
  for (const { driver, providerKeys, machineKeys } of dialects) {
    // The first of a numbered family, such as net0, stands for it.
    const unnumbered = [...providerKeys, ...machineKeys].filter(
      (key) => !/[1-9]\d*$/.test(key) || /ipv\d$/.test(key),
    );
    for (const key of unnumbered) yield `key ${driver} ${key}`;
  }
}

function* events() {
  for (const { tag, fields, optional = [] } of Object.values(CATALOGUE)) {
    for (const field of [...fields, ...optional]) yield `event ${tag} ${field}`;
  }
}

function* exportedNames() {
  for (const [entry, { types }] of Object.entries(JSON.parse(read('package.json')).exports)) {
    if (!types) continue;
    const declarations = read(types);
    const lists = declarations.matchAll(/^export (?:type )?\{([^}]*)\}/gm);
    const declared = declarations.matchAll(
      /^export (?:declare )?(?:interface|function|const) (\w+)/gm,
    );
    for (const [, names] of [...lists, ...declared]) {
      for (const name of names.replaceAll('type ', '').match(/\w+/g))
        yield `export ${entry} ${name}`;
    }
  }
}

/** A named schema is listed once, under its name, and not at each use. */
function* fieldsOf(schema, path) {
  if (!schema) return;
  if (schema.$ref) yield `${path} is ${schema.$ref.split('/').at(-1)}`;
  for (const value of schema.enum ?? []) yield `${path} = ${value}`;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    yield `${path}.${name}`;
    yield* fieldsOf(field, `${path}.${name}`);
  }
  for (const choice of schema.anyOf ?? schema.oneOf ?? schema.allOf ?? []) {
    yield* fieldsOf(choice, path);
  }
  yield* fieldsOf(schema.items ?? schema.additionalProperties, `${path}[]`);
}

const jsonOf = (body) => body?.content?.['application/json']?.schema;

async function* restApi() {
  const daemon = await startDaemon(await openSite());
  const { body: document } = await daemon.request('GET', '/openapi.json');
  for (const [path, methods] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const route = `route ${method.toUpperCase()} ${path}`;
      yield `${route} for ${operation['x-role']}`;
      for (const { name } of operation.parameters ?? []) yield `${route} takes ${name}`;
      yield* fieldsOf(jsonOf(operation.requestBody), `${route} body`);
      for (const [status, response] of Object.entries(operation.responses)) {
        yield* fieldsOf(jsonOf(response), `${route} ${status}`);
      }
    }
  }
  for (const [name, schema] of Object.entries(document.components.schemas)) {
    yield* fieldsOf(schema, `schema ${name}`);
  }
}

export async function currentSurface() {
  const lines = new Set<string>();
  for (const part of [commandLine, keys, events, exportedNames, restApi]) {
    for await (const line of part()) lines.add(line);
  }
  return [...lines].sort();
}
