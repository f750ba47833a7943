import type { Command } from 'commander';

interface Subcommand {
  name: string;
  summary: string;
  load(): Promise<{
    /** Its flags and arguments, which completion reads too. */
    define(): Command;
    /** Takes the arguments after the name, and resolves to the exit status. */
    main(args: string[]): Promise<number>;
  }>;
}

export const SUBCOMMANDS: readonly Subcommand[] = [
  {
    name: 'plan',
    summary: 'show what a map would change, and its drift',
    load: () => import('./plan.ts'),
  },
  {
    name: 'adopt',
    summary: "mark machines that exist already as a map's",
    load: () => import('./adopt.ts'),
  },
  {
    name: 'serve',
    summary: 'run the daemon: REST, event streams and a worker',
    load: () => import('./serve.ts'),
  },
  {
    name: 'reconcile',
    summary: 'show, pause or resume the maps that a daemon keeps true',
    load: () => import('./reconcile.ts'),
  },
  {
    name: 'runs',
    summary: 'list the recent runs, or show one',
    load: () => import('./runs.ts'),
  },
  {
    name: 'why',
    summary: "tell one machine's story",
    load: () => import('./why.ts'),
  },
  {
    name: 'logs',
    summary: "print or follow the output of a machine's deploy",
    load: () => import('./logs.ts'),
  },
  {
    name: 'inventory',
    summary: 'print an inventory for Ansible, salt-ssh or ssh',
    load: () => import('./inventory.ts'),
  },
  {
    name: 'orphans',
    summary: 'list or delete addresses and disks that nothing uses',
    load: () => import('./orphans.ts'),
  },
  {
    name: 'worker',
    summary: 'take tasks from Redis, and finish abandoned runs',
    load: () => import('./worker.ts'),
  },
  {
    name: 'token',
    summary: "create, list or revoke the daemon's tokens",
    load: () => import('./token.ts'),
  },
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
    name: 'doctor',
    summary: 'check credentials, key files, the store and the daemon',
    load: () => import('./doctor/command.ts'),
  },
  {
    name: 'emulator',
    summary: 'serve stand-ins for GCE and Proxmox VE',
    load: () => import('./emulator.ts'),
  },
  {
    name: 'completion',
    summary: 'print the completion script for bash, zsh or fish',
    load: () => import('./completion/command.ts'),
  },
];
