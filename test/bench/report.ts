// Markdown goes to stdout and progress to stderr, so that the results can be sent to a file.
export const progress = (text) => console.error(`${process.uptime().toFixed(0).padStart(5)} s  ${text}`);

export function printTable(title, [head, ...rows], note) {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log([`### ${title}`, lines.join('\n'), note].filter(Boolean).join('\n\n') + '\n');
}

export const figure = (value, unit = '', decimals = 0) =>
  value.toLocaleString('en', { minimumFractionDigits: decimals, maximumFractionDigits: decimals }) + unit;
