const MAX_LENGTH = 500;

/** Without what could steer a terminal. */
export const plain = (text: string): string => text.replace(/[\p{Cc}\p{Cf}]/gu, ' ');

/**
 * An error as one line of plain text. Later lines are dropped: that is where YAML parsers quote a kubeconfig
 * and the API server prints a pod's spec, and both can hold secrets.
 */
export function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  const text = error instanceof Error ? error.message : String(error);
  const [line = ''] = text.trim().split('\n', 1);
  return plain(line).trim().slice(0, MAX_LENGTH);
}

/** Says what was being done when an error came. */
export const failure = (doing: string, error: unknown): Error =>
  new Error(`${doing}: ${causeOf(error)}`, { cause: error });
