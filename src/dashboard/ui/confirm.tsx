import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Modal } from './modal.tsx';

interface ConfirmProps {
  title: string;
  verb: string;
  /** Must be typed first, for what cannot be undone. */
  phrase?: string;
  isHarmless?: boolean;
  onConfirm: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal question. The focus starts where Enter does no harm. */
export function Confirm(props: ConfirmProps) {
  const { title, verb, phrase = '', isHarmless, onConfirm, onClose, children } = props;
  const [typed, setTyped] = useState('');
  return (
    <Modal title={title} onSubmit={onConfirm} onClose={onClose}>
      {children}
      {phrase && (
        <label>
          <span>
            Type <kbd>{phrase}</kbd> to go ahead
          </span>
          <input
            autocomplete="off"
            autocapitalize="none"
            autofocus
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
        </label>
      )}
      <div class="actions">
        <button type="reset" autofocus={!phrase}>
          Go back
        </button>
        <button class={isHarmless ? 'primary' : 'danger'} disabled={typed.trim() !== phrase}>
          {verb}
        </button>
      </div>
    </Modal>
  );
}
