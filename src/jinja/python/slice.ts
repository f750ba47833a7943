import { operationError } from '../core/errors.ts';
import { reserveList, reserveText, spend } from '../core/limits.ts';
import { asCount } from './arguments.ts';
import { indexable, sequenceOf, Tuple, type Value, wrongType } from './values.ts';

/** Python's `subject[start:stop:step]`. */
export function slice(
  subject: Value,
  start: Value = null,
  stop: Value = null,
  step: Value = null,
): Value {
  const items = typeof subject === 'string' ? indexable(subject) : sequenceOf(subject);
  if (items === undefined) throw wrongType(subject, 'a list or a string to slice');
  const stride = step === null ? 1 : asCount(step);
  if (stride === 0) throw operationError('The step of a slice cannot be zero.');

  const [lowest, highest] = stride > 0 ? [0, items.length] : [-1, items.length - 1];
  const position = (bound: Value, absent: number): number => {
    if (bound === null) return absent;
    const index = asCount(bound);
    return Math.min(Math.max(index < 0 ? index + items.length : index, lowest), highest);
  };
  const first = position(start, stride > 0 ? lowest : highest);
  const end = position(stop, stride > 0 ? highest : lowest);
  if (typeof items === 'string' && stride === 1) return items.slice(first, end);

  const length = Math.max(Math.ceil((end - first) / stride), 0);
  reserveList(length);
  spend(length);
  const pick = <Item>(from: ArrayLike<Item>) =>
    Array.from({ length }, (_, index) => from[first + index * stride] as Item);
  if (typeof subject !== 'string') {
    return subject instanceof Tuple ? new Tuple(pick<Value>(items)) : pick<Value>(items);
  }
  reserveText(length);
  return pick(items as ArrayLike<string>).join('');
}
