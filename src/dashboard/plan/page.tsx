import { useState } from 'preact/hooks';
import { path, type PlanJson } from '../api.ts';
import { useSession, useTask } from '../session/hooks.ts';
import { newIdempotencyKey, problemOf } from '../session/session.ts';
import { Empty, Failure, Loading } from '../ui/notices.tsx';
import { Diagnostics } from './diagnostics.tsx';
import { hasMap, requestOf, useDraft, type Draft } from './draft.ts';
import { MapForm } from './form.tsx';
import { PlanReview, type Review } from './review.tsx';

export function PlanPage({ isShown }: { isShown: boolean }) {
  const session = useSession();
  const task = useTask();
  const [asked, setAsked] = useState<Draft>();
  const [review, setReview] = useState<Review>();

  const plan = (draft: Draft) =>
    task.run(async () => {
      setAsked(draft);
      setReview(undefined);
      const request = requestOf(draft);
      const answer = session.denial('A dry run')
        ? await session.get<PlanJson>(path`v1/maps/${draft.held}/plan`)
        : await session.post<PlanJson>('v1/runs', { ...request, dry_run: true });
      setReview({ request, plan: answer, key: newIdempotencyKey() });
    });
  const [draft, setDraft] = useDraft((linked) =>
    hasMap(linked) ? plan(linked) : setReview(undefined),
  );

  if (!isShown) return null;
  const diagnostics = problemOf(task.error)?.diagnostics ?? review?.plan.diagnostics ?? [];
  const isRefusedMap = task.error !== undefined && diagnostics.length > 0;
  return (
    <div class="page planning">
      <MapForm draft={draft} onChange={setDraft} onSubmit={() => plan(draft)} />
      <section class="list" aria-label="The plan">
        {!isRefusedMap && <Failure error={task.error} />}
        <Diagnostics diagnostics={diagnostics} text={asked?.held ? '' : (asked?.text ?? '')} />
        {task.isBusy && <Loading>Comparing the map with the clouds</Loading>}
        {review && (
          <PlanReview
            review={review}
            isOutdated={asked !== draft}
            onStarted={() => setReview(undefined)}
          />
        )}
        {!review && !task.isBusy && !task.error && (
          <Empty title="No plan yet">A plan shows what would change, and changes nothing.</Empty>
        )}
      </section>
    </div>
  );
}
