import type { Lab } from '../../hack/lab/lab.ts';
import { programs } from './programs.ts';

let shared: Promise<Lab> | undefined;

/** The one lab of a test run, started by the first test that asks for it. */
export function sharedLab(): Promise<Lab> {
  shared ??= import('../../hack/lab/lab.ts').then(({ Lab }) => Lab.start({ programs, dualStack: ['tenant'] }));
  return shared;
}

export const mochaHooks = {
  async afterAll() {
    await (await shared?.catch(() => undefined))?.stop();
  },
};
