/** Runs, and what they did about a machine, as text. */
import { formatPlace } from '../../base/diagnostic.ts';
import type { Recorded } from '../../app/runs/history.ts';
import type { Note, RunMachine, RunStatus, RunSummary } from '../../store/records/run-state.ts';
import type { Colour } from './paint.ts';
import { STATUS_COLOURS, stepOf } from './progress/wording.ts';
import { clip, formatDuration } from './text.ts';
import { alignColumns, paint } from './format.ts';

const RUN_COLOURS: Record<RunStatus, Colour> = {
  queued: 'dim',
  running: 'cyan',
  succeeded: 'green',
  failed: 'red',
  cancelled: 'yellow',
};

/** Local time, as `2026-03-01 14:05:09`. */
const DATE_AND_TIME = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' });
const TIME = new Intl.DateTimeFormat('sv', { timeStyle: 'medium' });

export const startOf = ({ createdAt }: RunSummary): string => DATE_AND_TIME.format(createdAt);

/** A run that prunes or rebuilds has the action `create`, which would misdescribe it. */
export function requestOf({ action, mends, subject }: RunSummary): string {
  return `${action === 'create' && mends ? 'mend' : action} ${subject}`;
}

export function durationOf({ createdAt, finishedAt }: RunSummary): string {
  return finishedAt === undefined ? '' : formatDuration(finishedAt - createdAt);
}

export function statusOf({ status, abandoned }: Recorded<RunSummary>): string {
  return abandoned ? paint('red', 'abandoned') : paint(RUN_COLOURS[status], status);
}

export function runHeading(run: Recorded<RunSummary>): string[] {
  const duration = durationOf(run);
  const lines = [
    `${paint('bold', `Run ${run.id}`)}: ${statusOf(run)}${duration && ` in ${duration}`}`,
    `${run.requestedBy} asked to ${requestOf(run)} at ${startOf(run)}.`,
  ];
  if (run.abandoned)
    lines.push(
      'Its process is gone. Running the same command again finishes the job, as a new run.',
    );
  return lines;
}

export function machineStory(entry: RunMachine): string[] {
  const { id, status, target, profile, at, notes, warnings, reason } = entry;
  const origin = [
    `provider ${target.provider}`,
    profile && `profile ${profile}`,
    at && formatPlace(at),
  ].filter(Boolean);
  const outcome = reason ? `${status}: ${reason}` : stepOf(entry);
  const details = [
    ...alignColumns(notes.map(noteCells)),
    ...warnings.map((warning) => `${paint('yellow', 'warning:')} ${oneLine(warning)}`),
    paint(STATUS_COLOURS[status], oneLine(outcome)),
  ];
  return [
    `${paint('bold', id)} ${paint('dim', `(${origin.join(', ')})`)}`,
    ...details.map((line) => `  ${line}`),
  ];
}

function noteCells({ at, location = '', text, failure }: Note): string[] {
  const label = failure ? `${paint('red', `${failure}:`)} ` : '';
  return [paint('dim', TIME.format(at)), location, label + oneLine(text)];
}

/** A cloud's message may be a whole page of HTML. */
const oneLine = (text: string): string => clip(text, Infinity);
