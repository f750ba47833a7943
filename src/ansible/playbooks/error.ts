/** A playbook cannot be run. The message says what to mend. */
export class PlaybookError extends Error {}
