import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

export type Labels = Record<string, string>;

/** A test in the format of `promtool test rules`. Its durations are whole minutes. */
export interface Case {
  name: string;
  interval: string;
  input_series?: { series: string; values: string }[];
  alert_rule_test?: { alertname: string; eval_time: string; exp_alerts?: { exp_labels: Labels }[] }[];
}

/** Reads every value as text, or `0x12` would be a number. */
export const casesIn = (name: string): Case[] =>
  parse(readFileSync(new URL(`${name}.cases.yaml`, import.meta.url), 'utf8'), { schema: 'failsafe' }).tests;

/** A case written for the rules of one release, as the shared rules see it when `jobOf` serves its tenants. */
export function asShared(test: Case, jobOf: (cluster: string) => string): Case {
  const scope = (cluster: string) =>
    `namespace="t",job="${jobOf(cluster)}",tenant_namespace="t",tenant_cluster="${cluster}"`;
  const running = [...new Set(['blue', 'red'].map(jobOf))].map((job) => ({
    series: `kubevirt_ccm_build_info{namespace="t",job="${job}"}`,
    values: '1x90',
  }));
  const inputs = (test.input_series ?? []).map(({ series, values }) => ({
    series: series.replace(/job="t\/(\w+)-kubevirt-ccm"/, (_, cluster) => scope(cluster)),
    values,
  }));
  const checks = test.alert_rule_test?.map((check) => ({
    ...check,
    exp_alerts: check.exp_alerts?.map((alert) => ({
      ...alert,
      exp_labels: { ...alert.exp_labels, job: jobOf('blue'), tenant_namespace: 't' },
    })),
  }));
  return { ...test, input_series: [...running, ...inputs], alert_rule_test: checks };
}

/** Expands promtool's notation, such as `0+60x3 _ stale`. A gap is undefined. */
export function valuesOf(text: string): (number | 'stale' | undefined)[] {
  return text.split(' ').flatMap((word): (number | 'stale' | undefined)[] => {
    if (word === 'stale') return [word];
    const [, first, step = 0, times] = /^(_|-?\d+)(?:\+(\d+))?(?:x(\d+))?$/.exec(word)!;
    if (first === '_') return Array.from({ length: Number(times ?? 1) });
    return Array.from({ length: Number(times ?? 0) + 1 }, (_, index) => Number(first) + index * Number(step));
  });
}

export function labelsOf(series: string): Labels {
  const pairs = [...series.matchAll(/(\w+)="(.*?)"/g)].map(([, name, value]) => [name, value]);
  return { __name__: series.split('{')[0], ...Object.fromEntries(pairs) };
}
