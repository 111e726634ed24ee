import { writeFile } from 'node:fs/promises';
import { INSTALL_YAML, renderInstall } from '../test/support/chart.ts';

await writeFile(INSTALL_YAML, await renderInstall());
