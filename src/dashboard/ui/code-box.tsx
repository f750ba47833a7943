import { useRef } from 'preact/hooks';

interface CodeBoxProps {
  label: string;
  placeholder: string;
  value: string;
  onChange: (value: string) => void;
}

/** A field for a file's text, with the line numbers that its diagnostics go by. */
export function CodeBox({ label, placeholder, value, onChange }: CodeBoxProps) {
  const gutter = useRef<HTMLPreElement>(null);
  const numbers = value.split('\n').map((_, index) => index + 1);
  return (
    <div class="code-box">
      <pre ref={gutter} aria-hidden>
        {numbers.join('\n')}
      </pre>
      <textarea
        aria-label={label}
        placeholder={placeholder}
        spellcheck={false}
        autocapitalize="none"
        wrap="off"
        value={value}
        onInput={({ currentTarget }) => onChange(currentTarget.value)}
        onScroll={({ currentTarget }) => gutter.current?.scrollTo(0, currentTarget.scrollTop)}
      />
    </div>
  );
}
