import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const path = createRequire(import.meta.url).resolve(
  '@google-cloud/compute/build/protos/protos.json',
);
const { google } = JSON.parse(readFileSync(path, 'utf8')).nested;
const messages = google.nested.cloud.nested.compute.nested.v1.nested;

const capitalized = (name) => name[0].toUpperCase() + name.slice(1);

/** The SDK types most enum fields as strings, and keeps their values in an enum of the field's name. */
function typeOf(message, name, field) {
  const values = message.nested?.[field.type === 'string' ? capitalized(name) : field.type]?.values;
  const names = Object.keys(values ?? {}).filter((value) => !value.startsWith('UNDEFINED_'));
  const type = values ? names.join('|') : field.type;
  if (field.keyType) return `${type}{}`;
  return field.rule === 'repeated' ? `${type}[]` : type;
}

/** The messages that `roots` lead to, in the notation of the emulator's schema.json. */
export function deriveSchema(roots) {
  const schema = {};
  const add = (name) => {
    const message = messages[name];
    if (schema[name] || !message?.fields) return;
    const fields = Object.entries(message.fields);
    schema[name] = Object.fromEntries(
      fields.map(([key, field]) => [key, typeOf(message, key, field)]),
    );
    fields.forEach(([, field]) => add(field.type));
  };
  roots.forEach(add);
  return schema;
}
