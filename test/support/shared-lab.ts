import { Lab } from '../../hack/lab/lab.ts';
import { programs } from './programs.ts';

let shared: Promise<Lab> | undefined;

/** The one lab of this process, started by the first test that asks for it. */
export function sharedLab(): Promise<Lab> {
  shared ??= import('../../hack/lab/lab.ts').then(({ Lab }) => Lab.start({ programs, dualStack: ['tenant'] }));
  return shared;
}

export const mochaHooks = {
  async afterAll() {
    // A worker of a parallel run comes here after each file. It keeps its lab, which goes when the worker exits.
    if (process.env.MOCHA_WORKER_ID !== undefined) return;
    await (await shared?.catch(() => undefined))?.stop();
  },
};
