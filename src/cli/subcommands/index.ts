interface Subcommand {
  name: string;
  summary: string;
  /** `main` takes the arguments after the name, and resolves to the exit status. */
  load(): Promise<{ main(args: string[]): Promise<number> }>;
}

export const SUBCOMMANDS: readonly Subcommand[] = [
  {
    name: 'events',
    summary: 'print or follow the event log',
    load: () => import('./events.ts'),
  },
  {
    name: 'validate',
    summary: 'check the files, with no call to a cloud',
    load: () => import('./validate.ts'),
  },
  {
    name: 'emulator',
    summary: 'serve a stand-in for Google Compute Engine',
    load: () => import('./emulator.ts'),
  },
];
