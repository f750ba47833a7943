/** Renders runs, and what they did about a machine, as text. */
import type { MachineWithId, RunSummaryView } from '../../app/api/run.ts';
import type { Colour } from './paint.ts';
import { STATUS_COLOURS, stepOf } from './progress/wording.ts';
import { clip, formatSpan } from './text.ts';
import { alignColumns, paint } from './format.ts';

const RUN_COLOURS: Record<RunSummaryView['status'], Colour> = {
  queued: 'dim',
  running: 'cyan',
  succeeded: 'green',
  failed: 'red',
  cancelled: 'yellow',
};

/** Gives the local time, as `2026-03-01 14:05:09`. */
const DATE_AND_TIME = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' });
const TIME = new Intl.DateTimeFormat('sv', { timeStyle: 'medium' });

export const localTimeOf = (time: string): string => DATE_AND_TIME.format(Date.parse(time));

export const startOf = ({ created_at }: RunSummaryView): string => localTimeOf(created_at);

/** A run that prunes or rebuilds has the action `create`, which would misdescribe it. */
export function requestOf({ action, mends, subject }: RunSummaryView): string {
  return `${action === 'create' && mends ? 'modify' : action} ${subject}`;
}

export function durationOf({ created_at, finished_at }: RunSummaryView): string {
  return finished_at === null ? '' : formatSpan(created_at, finished_at);
}

export function statusOf({ status, abandoned }: RunSummaryView): string {
  return abandoned ? paint('red', 'abandoned') : paint(RUN_COLOURS[status], status);
}

export function runHeading(run: RunSummaryView): string[] {
  const duration = durationOf(run);
  const lines = [
    `${paint('bold', `Run ${run.id}`)}: ${statusOf(run)}${duration && ` in ${duration}`}`,
    `${run.requested_by} asked to ${requestOf(run)} at ${startOf(run)}.`,
  ];
  if (run.reason) lines.push(`The reason was ${run.reason}.`);
  if (run.abandoned)
    lines.push(
      'Its process is gone. Running the same command again finishes the job, as a new run.',
    );
  return lines;
}

export function machineStory(entry: MachineWithId): string[] {
  const { id, status, provider, profile, source, log, warnings, error } = entry;
  const origin = [
    `provider ${provider}`,
    profile && `profile ${profile}`,
    source && `${source.file}:${source.line}`,
  ].filter(Boolean);
  const outcome = error ? `${status}: ${error.message}` : stepOf(entry);
  const details = [
    ...alignColumns(log.map(noteCells)),
    ...warnings.map((warning) => `${paint('yellow', 'warning:')} ${oneLine(warning)}`),
    paint(STATUS_COLOURS[status], oneLine(outcome)),
  ];
  return [
    `${paint('bold', id)} ${paint('dim', `(${origin.join(', ')})`)}`,
    ...details.map((line) => `  ${line}`),
  ];
}

function noteCells({
  time,
  location,
  message,
  error_kind,
}: MachineWithId['log'][number]): string[] {
  const label = error_kind ? `${paint('red', `${error_kind}:`)} ` : '';
  const shownTime = time === null ? '' : TIME.format(Date.parse(time));
  return [paint('dim', shownTime), location ?? '', label + oneLine(message)];
}

/** A cloud's message may be a whole page of HTML. */
const oneLine = (text: string): string => clip(text, Infinity);
