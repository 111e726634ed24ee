import { clearLine, cursorTo } from 'node:readline';
import { getBorderCharacters, table } from 'table';
import { plain } from '../cause.ts';

/** As kubectl prints one. */
export function tableOf(head: string[], rows: (string | readonly string[])[][]): string {
  const text = table([head, ...rows.map((row) => row.map((cell) => plain(String(cell))))], {
    border: getBorderCharacters('void'),
    columnDefault: { paddingLeft: 0, paddingRight: 3 },
    drawHorizontalLine: () => false,
  });
  return text.replace(/ +$/gm, '').trimEnd();
}

/** One line that rewrites itself, on a terminal only. */
export function progressLine(stream: NodeJS.WriteStream): {
  show: (text: string) => void;
  clear: () => void;
} {
  let shownAt = -Infinity;
  const clear = (): void => {
    if (shownAt === -Infinity) return;
    cursorTo(stream, 0);
    clearLine(stream, 0);
  };
  const show = (text: string): void => {
    if (!stream.isTTY || performance.now() - shownAt < 100) return;
    clear();
    stream.write(text);
    shownAt = performance.now();
  };
  return { show, clear };
}
