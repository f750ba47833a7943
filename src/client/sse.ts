export interface Message {
  id?: string;
  event?: string;
  data?: string;
}

/**
 * The messages of the daemon's event stream. It is read here
 * because the parsers that run on Node 20 drop a message that has an id and no data, which is how
 * the daemon tells a subscriber its place. The daemon ends lines with LF, and never splits data.
 */
export async function* messagesIn(stream: AsyncIterable<string>): AsyncGenerator<Message> {
  let unfinished = '';
  for await (const text of stream) {
    const blocks = (unfinished + text).split('\n\n');
    unfinished = blocks.pop() ?? '';
    yield* blocks.map(fieldsOf);
  }
}

function fieldsOf(block: string): Message {
  const fields = block.split('\n').flatMap((line) => {
    const [, name, value] = /^(id|event|data): ?(.*)$/s.exec(line) ?? [];
    return name ? [[name, value]] : [];
  });
  return Object.fromEntries(fields) as Message;
}
