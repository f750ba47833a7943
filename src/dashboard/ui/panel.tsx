import { Fragment, type ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { useFocus } from './focus.ts';

interface PanelProps {
  title: string;
  /** Room for eighty columns of output. */
  isWide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** The details of one row, beside its table. */
export function Panel({ title, isWide, onClose, children }: PanelProps) {
  const ref = useFocus<HTMLElement>();
  useLayoutEffect(() => {
    const onKey = ({ key }: KeyboardEvent) => key === 'Escape' && onClose();
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, [onClose]);
  return (
    <aside class={isWide ? 'panel wide' : 'panel'} ref={ref} tabIndex={-1} aria-label={title}>
      <div class="panel-title">
        <h2>{title}</h2>
        <button onClick={onClose}>Close</button>
      </div>
      {children}
    </aside>
  );
}

/** Leaves out those that have no value. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const known = Object.entries(of).filter(([, value]) => value);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
