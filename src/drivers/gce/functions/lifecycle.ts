import type { ResourceEvent } from '../../contract/functions.ts';
import { type Arguments, type FunctionParameters } from '../../kit/parameters.ts';
import { define, NAME, REGION, type Context } from './parameters.ts';
import { absent, type ResourceCollection, type Items, type Project, type Ref } from './project.ts';

type SubjectOf<Event> = Event extends `${infer Subject}.creating` ? Subject : never;

/** A resource that is one item of one collection, with a name and perhaps a region. */
interface Kind<Of extends ResourceCollection, Own extends FunctionParameters> {
  /** The word that stands in the functions' names, as in `create_NOUN`. */
  noun: string;
  collection: Of;
  events: SubjectOf<ResourceEvent>;
  isRegional?: boolean;
  /** What `create` takes beside the name and the region. */
  parameters: Own;
  check?(args: Arguments<Own>): void;
  body(args: Arguments<Own>, project: Project): Items[Of] | Promise<Items[Of]>;
  /** Defaults that salt-cloud put in the events. Other arguments that were not given are null. */
  announced?: (keyof Own & string)[];
  view(item: Items[Of]): unknown;
}

/** Events tell the arguments as they were written. */
export function asWritten(
  parameters: FunctionParameters,
  { given }: Context,
  defaulted: string[] = [],
) {
  const fallback = (key: string) => (defaulted.includes(key) ? parameters[key]?.default : null);
  return Object.fromEntries(
    Object.keys(parameters).map((key) => [key, given[key] ?? fallback(key)]),
  );
}

/** salt-cloud's answer to the deletion of something that is not there. */
export function nothingToDelete(ref: Ref, { warn }: Pick<Context, 'warn'>): false {
  warn(absent(ref, ref.zone ?? ref.region).message);
  return false;
}

/** The `create_`, `show_` and `delete_` functions of one kind. */
export function lifecycleOf<Of extends ResourceCollection, Own extends FunctionParameters>(
  kind: Kind<Of, Own>,
) {
  const { noun, collection, events } = kind;
  const identity: FunctionParameters = kind.isRegional
    ? { name: NAME, region: REGION }
    : { name: NAME };
  const creation = { ...identity, ...kind.parameters };
  const refOf = ({ name, region }: Record<string, unknown>) =>
    ({ collection, name, region }) as Ref<Of>;

  return {
    [`create_${noun}`]: define({
      parameters: creation,
      check: (args) => kind.check?.(args as Arguments<Own>),
      async run(args, context) {
        const { project } = context;
        const body = await kind.body(args as Arguments<Own>, project);
        const fields = asWritten(creation, context, kind.announced);
        await context.emit(`${events}.creating`, fields);
        await project.insert(refOf(args), body);
        context.leave('It has been created.');
        await context.emit(`${events}.created`, fields);
        return kind.view(await project.get(refOf(args)));
      },
    }),

    [`show_${noun}`]: define({
      parameters: identity,
      readsOnly: true,
      run: async (args, { project }) => kind.view(await project.get(refOf(args))),
    }),

    [`delete_${noun}`]: define({
      parameters: identity,
      async run(args, context) {
        const ref = refOf(args);
        if (!(await context.project.find(ref))) return nothingToDelete(ref, context);
        await context.emit(`${events}.deleting`, args);
        await context.project.delete(ref);
        await context.emit(`${events}.deleted`, args);
        return true;
      },
    }),
  };
}
