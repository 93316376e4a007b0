import { duration, table } from '../lab/table.ts';
import type { Column, Unit } from './scenario.ts';

export interface Figure {
  median: number | 'never';
  /** The median over the floor's, or over that without us. */
  ratio?: number;
  samples: (number | 'never')[];
}

export interface Row {
  scenario: string;
  measure: string;
  unit: Unit;
  figures: Partial<Record<Column, Figure>>;
}

const COLUMNS: Column[] = ['floor', 'without', 'kubevirt-ccm', 'peer'];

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
    count: String(figure.median),
  };
  return figure.ratio === undefined ? value[unit] : `${value[unit]} (${figure.ratio.toFixed(2)} x)`;
}

/** The samples of all rounds, pooled by measure and contender. */
export class Results {
  private readonly measures = new Map<string, { scenario: string; unit: Unit; by: Map<Column, number[]> }>();

  add(scenario: string, contender: Column, measure: string, unit: Unit, samples: number[]): void {
    const entry = this.measures.get(measure) ?? { scenario, unit, by: new Map<Column, number[]>() };
    entry.by.set(contender, [...(entry.by.get(contender) ?? []), ...samples]);
    this.measures.set(measure, entry);
  }

  rows(): Row[] {
    return [...this.measures].map(([measure, { scenario, unit, by }]) => {
      const figures: Row['figures'] = {};
      for (const [name, samples] of by) {
        const base = by.get('floor') ?? by.get('without') ?? [];
        const ratio = shown(samples === base || unit === 'count' ? NaN : median(samples) / median(base));
        figures[name] = {
          median: shown(median(samples)),
          ...(ratio !== 'never' && { ratio }),
          samples: samples.map(shown),
        };
      }
      return { scenario, measure, unit, figures };
    });
  }

  table(): string {
    const measured = this.rows();
    const contenders = COLUMNS.filter((column) => measured.some(({ figures }) => column in figures));
    const rows = measured.map(({ measure, unit, figures }) => [
      measure,
      ...contenders.map((c) => cell(unit, figures[c])),
    ]);
    return table([['median of', ...contenders], ...rows]).join('\n');
  }
}
