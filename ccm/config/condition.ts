import type { Config } from './schema.ts';
import type { TenantSettings } from './settings.ts';

/** `true`: a flag is on, a list is not empty, a duration is not zero. A list: it is, or has, one of these words. */
export type Test<T> = [T] extends [string]
  ? readonly T[]
  : T extends readonly (infer Word)[]
    ? true | readonly Word[]
    : true;

/** All of it must hold. It is data, so that the charts can decide it as the program does. */
export type Condition = {
  [Section in keyof Config]?: { [Key in keyof Config[Section]]?: Test<Config[Section][Key]> };
} & {
  /** The process serves the webhooks. */
  admission?: true;
};

export interface ConfigTest {
  section: string;
  key: string;
  test: true | readonly string[];
}

export const testsIn = (condition: Condition): ConfigTest[] =>
  Object.entries(condition).flatMap(([section, tests]) =>
    Object.entries(tests as Record<string, ConfigTest['test']>).map(([key, test]) => ({ section, key, test })),
  );

export const valueIn = (config: Config, { section, key }: ConfigTest): unknown =>
  (config[section as keyof Config] as Record<string, unknown>)[key];

export function holds(
  condition: Condition,
  { config, admission }: Pick<TenantSettings, 'config' | 'admission'>,
): boolean {
  if (condition.admission && !admission) return false;
  return testsIn(condition).every((each) => {
    const { test } = each;
    return [valueIn(config, each)].flat().some((value) => (test === true ? value : test.includes(value as string)));
  });
}
