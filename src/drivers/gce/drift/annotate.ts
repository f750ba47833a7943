import { isDeepStrictEqual } from 'node:util';
import type { UpdateRequest } from '../../contract/drift.ts';
import type { Write } from '../../contract/driver.ts';
import { isFailure } from '../../contract/errors.ts';
import type { Instance } from '../api/sdk.ts';
import type { GceSettings } from '../settings.ts';
import { annotationsOf, modifiedAnnotations } from './annotations.ts';
import type { Edit, Editor } from './editor.ts';
import { setLabels, setMetadata } from './edits.ts';

/** Updates labels, tags and metadata. A key is in the mark before it is set, and until it is removed. */
export async function annotate(
  editor: Editor,
  { spec, fields }: UpdateRequest<GceSettings>,
  write: Write,
): Promise<void> {
  const metadataEdit = (instance: Instance) => {
    const { metadata } = modifiedAnnotations(spec.settings, instance, fields);
    const isModified = isDeepStrictEqual(metadata, annotationsOf(instance).metadata);
    return isModified ? undefined : setMetadata(instance, metadata);
  };
  const labelsOrTagsEdit = (instance: Instance): Edit | undefined => {
    const { labels, tags } = modifiedAnnotations(spec.settings, instance, fields);
    const found = annotationsOf(instance);
    if (!isDeepStrictEqual(labels, found.labels)) return setLabels(instance, labels);
    if (isDeepStrictEqual(tags, found.tags)) return undefined;
    const tagsResource = { items: tags, fingerprint: instance.tags?.fingerprint };
    return { verb: 'setTags', request: { tagsResource } };
  };

  try {
    await editor.converge(metadataEdit);
  } catch (error) {
    // Metadata takes the right to act as the machine's service account, and labels and tags do not.
    const isForMarkAlone = !fields.some((field) => field.startsWith('metadata.'));
    if (!isForMarkAlone || !isFailure(error, 'denied')) throw error;
    write.warn(
      `Its new labels and tags were not marked as cloudctl's, so no update will remove them: ${error.message}`,
    );
    return editor.converge(labelsOrTagsEdit);
  }
  await editor.converge(labelsOrTagsEdit);
  await editor.converge(metadataEdit).catch((error: unknown) => {
    // A mark that lists too much is put right by the next update.
    if (!isFailure(error, 'denied')) throw error;
  });
}
