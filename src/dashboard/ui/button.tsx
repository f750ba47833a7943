import type { ComponentChildren } from 'preact';

interface ButtonProps {
  class?: string;
  isOff?: boolean;
  'aria-pressed'?: boolean;
  onClick: () => void;
  children: ComponentChildren;
}

/** Its target is whatever the first click has put there, such as Resume in place of Pause. */
export const isSecondClick = ({ detail }: MouseEvent): boolean => detail > 1;

/**
 * This serves as a button that its own press changes or turns off. A double click is one press, and
 * the button keeps the keyboard's focus while it is off, which a `disabled` one would drop.
 */
export function Button({ isOff, onClick, ...rest }: ButtonProps) {
  const press = (event: MouseEvent) => {
    if (!isOff && !isSecondClick(event)) onClick();
  };
  return <button {...rest} aria-disabled={isOff} onClick={press} />;
}
