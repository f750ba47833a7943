import type { Command } from 'commander';

interface Subcommand {
  name: string;
  summary: string;
  load(): Promise<{
    /** Defines its flags and arguments, which completion reads too. */
    define(): Command;
    /** Takes the arguments after the name, and resolves to the exit status. */
    main(args: string[]): Promise<number>;
  }>;
}

export const SUBCOMMANDS: readonly Subcommand[] = [
  {
    name: 'init',
    summary: 'write sample providers, profiles and maps',
    load: () => import('./commands/init.ts'),
  },
  {
    name: 'plan',
    summary: 'show what a map would change, and its drift',
    load: () => import('./commands/plan.ts'),
  },
  {
    name: 'apply',
    summary: 'carry out a saved plan, and nothing else',
    load: () => import('./commands/apply.ts'),
  },
  {
    name: 'adopt',
    summary: "mark machines that exist already as a map's",
    load: () => import('./commands/adopt.ts'),
  },
  {
    name: 'serve',
    summary: 'run the daemon: REST, event streams and a worker',
    load: () => import('./commands/serve.ts'),
  },
  {
    name: 'reconcile',
    summary: 'show, pause or resume the maps that a daemon keeps true',
    load: () => import('./commands/reconcile.ts'),
  },
  {
    name: 'runs',
    summary: 'list the recent runs, or show one',
    load: () => import('./commands/runs.ts'),
  },
  {
    name: 'why',
    summary: "tell one machine's story",
    load: () => import('./commands/why.ts'),
  },
  {
    name: 'audit',
    summary: 'list who changed what in a cloud, token changes and refusals',
    load: () => import('./commands/audit.ts'),
  },
  {
    name: 'logs',
    summary: "print or follow the output of a machine's deploy",
    load: () => import('./commands/logs.ts'),
  },
  {
    name: 'console',
    summary: "print a machine's serial console",
    load: () => import('./commands/console.ts'),
  },
  {
    name: 'ssh',
    summary: "open a shell or run a command, with the deploy's login",
    load: () => import('./commands/ssh.ts'),
  },
  {
    name: 'inventory',
    summary: 'print an inventory for Ansible, salt-ssh or ssh',
    load: () => import('./commands/inventory.ts'),
  },
  {
    name: 'orphans',
    summary: 'list or delete addresses and disks that nothing uses',
    load: () => import('./commands/orphans.ts'),
  },
  {
    name: 'worker',
    summary: 'take tasks from Redis, and finish abandoned runs',
    load: () => import('./commands/worker.ts'),
  },
  {
    name: 'token',
    summary: "create, list or revoke the daemon's tokens",
    load: () => import('./commands/token.ts'),
  },
  {
    name: 'events',
    summary: 'print or follow the event log',
    load: () => import('./commands/events.ts'),
  },
  {
    name: 'backup',
    summary: 'write the store to a file, while it is in use',
    load: () => import('./commands/backup.ts'),
  },
  {
    name: 'restore',
    summary: 'fill an empty store of either kind from a backup',
    load: () => import('./commands/restore.ts'),
  },
  {
    name: 'validate',
    summary: 'check the files, with no call to a cloud',
    load: () => import('./commands/validate.ts'),
  },
  {
    name: 'doctor',
    summary: 'check credentials, key files, the store and the daemon',
    load: () => import('./commands/doctor/command.ts'),
  },
  {
    name: 'salt-modules',
    summary: "install the modules by which Salt's cloud calls reach cloudctl",
    load: () => import('./commands/salt-modules/command.ts'),
  },
  {
    name: 'emulator',
    summary: 'serve stand-ins for GCE, EC2 and Proxmox VE',
    load: () => import('./commands/emulator.ts'),
  },
  {
    name: 'completion',
    summary: 'print the completion script for bash, zsh or fish',
    load: () => import('./commands/completion/command.ts'),
  },
];
