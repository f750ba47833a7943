import { runPython } from '../support/python.ts';

const READ_PLAIN = `
import json, msgpack, sys

def check(value):
    assert type(value) in (dict, list, str, int, float, bool, type(None)), type(value)
    if type(value) is dict:
        assert all(type(key) is str for key in value)
        value = list(value.values())
    if type(value) is list:
        for item in value:
            check(item)

values = list(msgpack.Unpacker(sys.stdin.buffer))
check(values)
print(json.dumps(values, allow_nan=False))
`;

/** What Python's msgpack makes of each message. Rejects if any holds more than plain data. */
export async function readInPython(messages) {
  return JSON.parse(await runPython(['-c', READ_PLAIN], { input: Buffer.concat(messages) }));
}
