// Holds the docs to the code.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { checkCommand, historyCommand, serveCommand } from '../../src/flags.ts';
import { ANNOTATIONS } from '../../src/names.ts';
import { REASONS } from '../../src/policy/plan.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { EVENT_REASONS } from '../../src/watcher/reporter.ts';
import { INSTALL_YAML, objectsIn } from '../support/chart.ts';
import { ROOT } from '../support/tools.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const sorted = (list) => [...new Set(list)].sort();

/** The first columns of the table under a heading, a row to a string. */
function rowsOf(page, heading, columns = 1) {
  const section = read(`docs/${page}.md`).split(`## ${heading}\n`)[1].split('\n#')[0];
  const rows = section.split('\n').filter((line) => line.startsWith('| `'));
  return sorted(
    rows.map((row) =>
      row
        .replaceAll('`', '')
        .split('|')
        .slice(1, columns + 1)
        .map((cell) => cell.trim())
        .join(' ')
        .trim(),
    ),
  );
}

t.test('flags', async (t) => {
  const commands = [serveCommand(), checkCommand(), historyCommand()];
  const flags = commands
    .flatMap(({ options }) => options)
    .map(({ long, defaultValue, defaultValueDescription }) => {
      const users = commands.filter(({ options }) => options.some((option) => option.long === long));
      const fallback = Array.isArray(defaultValue) ? '' : (defaultValueDescription ?? defaultValue ?? '');
      return `${long} ${users.length === commands.length ? 'all' : users.map((user) => user.name()).join(', ')} ${fallback}`.trim();
    });
  t.same(rowsOf('reference', 'Flags', 3), sorted(flags));
});

t.test('annotations, Events, reasons and metrics', async (t) => {
  t.same(
    rowsOf('reference', 'Annotations', 2),
    sorted([...ANNOTATIONS].flatMap(([key, values]) => values.map((value) => `${key} ${value}`))),
  );
  t.same(rowsOf('reference', 'Events'), sorted(EVENT_REASONS));
  t.same(rowsOf('recovery', 'What happens to a stale pod'), sorted(Object.values(REASONS).flat()));
  const metrics = new Metrics().registry.getMetricsAsArray();
  t.same(
    rowsOf('reference', 'Metrics', 2),
    sorted(metrics.map(({ name, labelNames }) => `${name} ${labelNames.join(', ')}`.trim())),
  );
  const alerts = read('deploy/chart/alerts.yaml');
  t.same(
    alerts.match(/hostdrift_\w+/g).filter((used) => !metrics.some(({ name }) => name === used)),
    [],
  );
  t.same(rowsOf('operate', 'Alerts'), sorted(alerts.match(/(?<=alert: )\w+/g)));
});

t.test('permissions', async (t) => {
  const verbs = {};
  for (const rule of objectsIn(readFileSync(INSTALL_YAML, 'utf8')).flatMap(({ rules = [] }) => rules)) {
    (verbs[rule.resources.join(', ')] ??= []).push(...rule.verbs);
  }
  t.same(
    rowsOf('security', 'Permissions', 2),
    sorted(Object.entries(verbs).map(([resources, list]) => `${resources} ${[...new Set(list)].join(', ')}`)),
  );
});

t.test('links', async (t) => {
  const pages = [
    'README.md',
    'CONTRIBUTING.md',
    ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`),
  ];
  const anchorsIn = (page) =>
    read(page)
      .match(/^#+ .*/gm)
      .map((line) =>
        line
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .trim()
          .replaceAll(' ', '-'),
      );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsIn(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  t.same(broken, []);
});
