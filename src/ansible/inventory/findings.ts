import { formatPlace, type Diagnostic, type Place } from '../../base/diagnostic.ts';

const NAMES_SHOWN = 5;

interface Finding {
  summary?: string;
  at?: Place;
  hosts: string[];
}

/** Gathers problems. One that many hosts have is told once, with the first few of them. */
export class Findings {
  private readonly found = new Map<string, Finding>();

  warn(message: string, host?: string, at?: Place): void {
    this.add(at ? `${formatPlace(at)}: ${message}` : message, { hosts: [] }, host);
  }

  error(summary: string, detail: string, host?: string, at?: Place): void {
    this.add(detail, { summary, at, hosts: [] }, host);
  }

  warnings(): string[] {
    return [...this.found].flatMap(([text, { summary, hosts }]) =>
      summary ? [] : withHosts(text, hosts),
    );
  }

  errors(): Diagnostic[] {
    return [...this.found].flatMap(([text, { summary, at, hosts }]) =>
      summary ? { severity: 'error' as const, summary, detail: withHosts(text, hosts), at } : [],
    );
  }

  private add(text: string, fresh: Finding, host: string | undefined): void {
    const finding = this.found.get(text) ?? fresh;
    this.found.set(text, finding);
    if (host !== undefined && finding.hosts.at(-1) !== host) finding.hosts.push(host);
  }
}

function withHosts(text: string, hosts: string[]): string {
  if (hosts.length === 0) return text;
  const rest = hosts.length > NAMES_SHOWN ? ` and ${hosts.length - NAMES_SHOWN} more` : '';
  return `${text} This concerns ${hosts.slice(0, NAMES_SHOWN).join(', ')}${rest}.`;
}
