import { duration, table } from '../lab/table.ts';
import type { ContenderName } from './contender.ts';
import type { Unit } from './scenario.ts';

export interface Figure {
  median: number | 'never';
  /** The median over the floor's. */
  ratio?: number;
  samples: (number | 'never')[];
}

export interface Row {
  scenario: string;
  measure: string;
  unit: Unit;
  figures: Partial<Record<ContenderName, Figure>>;
}

function median(samples: number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2;
}

const shown = (value: number): number | 'never' => (Number.isFinite(value) ? Number(value.toFixed(2)) : 'never');

function cell(unit: Unit, figure: Figure | undefined): string {
  if (typeof figure?.median !== 'number') return figure?.median ?? '';
  const value = {
    ms: duration(figure.median),
    MiB: `${figure.median.toFixed(0)} MiB`,
    cores: `${figure.median.toFixed(2)} cores`,
    requests: String(figure.median),
  };
  return figure.ratio === undefined ? value[unit] : `${value[unit]} (${figure.ratio.toFixed(2)} x)`;
}

/** The samples of all rounds, pooled by measure and contender. */
export class Results {
  private readonly measures = new Map<string, { scenario: string; unit: Unit; by: Map<ContenderName, number[]> }>();

  add(scenario: string, contender: ContenderName, measure: string, unit: Unit, samples: number[]): void {
    const entry = this.measures.get(measure) ?? { scenario, unit, by: new Map<ContenderName, number[]>() };
    entry.by.set(contender, [...(entry.by.get(contender) ?? []), ...samples]);
    this.measures.set(measure, entry);
  }

  rows(): Row[] {
    return [...this.measures].map(([measure, { scenario, unit, by }]) => {
      const figures: Row['figures'] = {};
      for (const [name, samples] of by) {
        const ratio = shown(name === 'floor' ? NaN : median(samples) / median(by.get('floor') ?? []));
        figures[name] = {
          median: shown(median(samples)),
          ...(ratio !== 'never' && { ratio }),
          samples: samples.map(shown),
        };
      }
      return { scenario, measure, unit, figures };
    });
  }

  table(contenders: ContenderName[]): string {
    const rows = this.rows().map(({ measure, unit, figures }) => [
      measure,
      ...contenders.map((c) => cell(unit, figures[c])),
    ]);
    return table([['median of', ...contenders], ...rows]).join('\n');
  }
}
