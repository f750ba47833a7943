import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface ModalProps {
  title: string;
  onSubmit?: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** A form over the page. Escape closes it, and so do its submit and reset buttons. */
export function Modal({ title, onSubmit, onClose, children }: ModalProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const close = () => dialog.current?.close();
  const submit = (event: Event) => {
    event.preventDefault();
    close();
    onSubmit?.();
  };
  return (
    <dialog
      ref={dialog}
      aria-label={title}
      onClose={onClose}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <form onSubmit={submit} onReset={close}>
        <h2>{title}</h2>
        {children}
      </form>
    </dialog>
  );
}
