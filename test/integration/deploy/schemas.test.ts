import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { generatedFiles } from '../../../hack/generate/files.ts';
import { CHART, MONITORING } from './helm.ts';

describe('what the charts share', () => {
  it('is what `npm run generate` writes', async () => {
    for (const [path, text] of await generatedFiles())
      expect(readFileSync(path, 'utf8'), `${path} is out of date: run npm run generate`).to.equal(text);
  });

  it('includes the default of every alert', () => {
    const [own, shared] = [CHART, MONITORING].map(
      (chart) => parse(readFileSync(join(chart, 'values.yaml'), 'utf8')).alerts.rules,
    );
    expect(shared).to.deep.include({ ...own, KubeVirtCCMDown: { ...own.KubeVirtCCMDown, seenWithin: '1h' } });
  });
});
