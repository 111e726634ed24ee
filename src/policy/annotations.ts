import { ANNOTATION_PREFIX, ANNOTATIONS, RECOVERY_ANNOTATION, RESTART_ON_ANNOTATION } from '../names.ts';

export const normalized = (text: string): string => text.trim().toLowerCase();

export interface Annotation {
  /** As the user wrote it. */
  writtenKey: string;
  key: string;
  value: string;
  known: boolean;
}

/** The `hostdrift/*` entries among an object's annotations. */
export function ownAnnotations(annotations: Readonly<Record<string, unknown>> = {}): Annotation[] {
  return Object.entries(annotations).flatMap(([writtenKey, writtenValue]) => {
    const key = normalized(writtenKey);
    if (!key.startsWith(ANNOTATION_PREFIX)) return [];
    const value = typeof writtenValue === 'string' ? normalized(writtenValue) : '';
    return { writtenKey, key, value, known: ANNOTATIONS.get(key)?.includes(value) ?? false };
  });
}

export interface Wishes {
  recovery: 'always' | 'never' | undefined;
  restartOnPodCIDR: boolean;
}

export function wishesOf(annotations?: Readonly<Record<string, string>>): Wishes {
  const own = ownAnnotations(annotations);
  const has = (key: string, value: string): boolean =>
    own.some((entry) => entry.key === key && entry.value === value);
  // What cannot be understood may be a misspelt `never`.
  const never = has(RECOVERY_ANNOTATION, 'never') || own.some((entry) => !entry.known);
  return {
    recovery: never ? 'never' : has(RECOVERY_ANNOTATION, 'always') ? 'always' : undefined,
    restartOnPodCIDR: has(RESTART_ON_ANNOTATION, 'pod-cidr'),
  };
}
