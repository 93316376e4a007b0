// The floor as a process of its own, for a measure that counts from process start. Its one argument is a `Backlog`.
import { readFileSync } from 'node:fs';
import { Api } from '../lab/api.ts';
import type { V1Node } from '../lab/objects.ts';
import { inParallel } from '../lab/wait.ts';
import { Floor, type Placement } from './floor.ts';

export interface Backlog {
  url: string;
  ca: string;
  token: string;
  answers: [V1Node, Placement][];
}

const { url, ca, token, answers } = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8')) as Backlog;
const tenant = new Api(url, ca, token);
const floor = new Floor(tenant, tenant, '', '');
void inParallel(answers, ([node, placement]) => floor.initialize(node, placement));
