import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject } from '../lab/objects.ts';

export const named = <T extends KubernetesObject>(items: T[], name: string): T | undefined =>
  items.find(({ metadata }) => metadata?.name === name);

export const differ = (subject: string, actual: unknown, expected: unknown): string[] =>
  isDeepStrictEqual(actual, expected)
    ? []
    : [`${subject} is ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`];
