import { ANNOTATIONS, RECOVERY_ANNOTATION } from '../names.ts';
import { type Annotation, ownAnnotations } from '../policy/annotations.ts';
import { asObject, hasController, isHostNetworked, type ReviewRequest, valueAt } from './review.ts';

export interface Verdict {
  denial: string | undefined;
  warnings: string[];
}

const VALID = [...ANNOTATIONS].map(([key, values]) => `${key}: ${values.join(' or ')}`).join('; ');

/** These hold back all of their pods, and can do no more than that. */
const PLACES = ['/Node', '/Namespace'];

/** Keeps an answer small whatever the object holds. */
const MAX_REMARKS = 10;
const quoted = (text: string): string => JSON.stringify(text.slice(0, 80));

function annotationsAt(object: unknown, path: readonly string[]): Annotation[] {
  return ownAnnotations(asObject(valueAt(object, [...path, 'metadata', 'annotations'])));
}

function introducedAt({ object, oldObject }: ReviewRequest, path: readonly string[]): Annotation[] {
  const stored = new Map(annotationsAt(oldObject, path).map(({ writtenKey, value }) => [writtenKey, value]));
  return annotationsAt(object, path).filter(({ writtenKey, value }) => stored.get(writtenKey) !== value);
}

/** Every object on the way to the pod template that has metadata: a CronJob has three. */
const metadataHolders = (templatePath: readonly string[]): (readonly string[])[] => [
  [],
  ...templatePath.flatMap((key, index) => (key === 'spec' ? [] : [templatePath.slice(0, index + 1)])),
];

/** Why a valid annotation does nothing where it stands. */
function whyIdle(
  { key, value }: Annotation,
  request: ReviewRequest,
  holder: readonly string[],
): string | undefined {
  const { templatePath } = request;
  if (!templatePath) {
    return key === RECOVERY_ANNOTATION && value === 'never'
      ? undefined
      : `a ${request.kind.slice(1)} takes only "never"`;
  }
  if (holder.length < templatePath.length) return `put it in ${templatePath.join('.')}.metadata.annotations`;
  return isHostNetworked(valueAt(request.object, holder))
    ? undefined
    : 'the pod does not have hostNetwork: true';
}

export function validate(request: ReviewRequest): Verdict {
  const templatePath = PLACES.includes(request.kind) ? [] : request.templatePath;
  const faults: string[] = [];
  const warnings: string[] = [];
  for (const holder of templatePath ? metadataHolders(templatePath) : []) {
    for (const annotation of introducedAt(request, holder)) {
      const { known, writtenKey, value } = annotation;
      const idle = known && whyIdle(annotation, request, holder);
      if (!known) faults.push(`${quoted(writtenKey)}: ${quoted(value)}`);
      if (idle) warnings.push(`${annotation.key} has no effect here: ${idle}`);
    }
  }
  warnings.splice(MAX_REMARKS);
  if (faults.length === 0) return { denial: undefined, warnings };
  const fault = `unknown annotation ${faults.slice(0, MAX_REMARKS).join(', ')}. Valid are ${VALID}`;
  // Refusing a controller would stop a workload whose template is already stored.
  if (hasController(request.object)) return { denial: undefined, warnings: [...warnings, fault] };
  return { denial: fault, warnings };
}
