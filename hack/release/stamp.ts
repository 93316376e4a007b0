// Run by `npm version`: writes the new number into the charts, so that they are right when installed from a checkout.
import manifest from '../../package.json' with { type: 'json' };
import { chartFolders, stampChart } from './charts.ts';

for (const folder of chartFolders()) stampChart(folder, manifest.version);
