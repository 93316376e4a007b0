import type { Api } from '../lab/api.ts';
import { Controller } from '../lab/controller.ts';
import { deploy, type Deployment } from '../lab/deployment.ts';
import type { Process } from '../lab/process.ts';
import type { Backlog } from './floor-main.ts';
import { Floor } from './floor.ts';
import { bundled } from './programs.ts';
import type { Stage } from './stage.ts';

export type ContenderName = 'floor' | 'kubevirt-ccm' | 'peer';

/** One round of the floor or of a controller. All use service accounts, so the API servers do the same work for each. */
export class Contender {
  /** Set only for the floor, which a scenario has to tell what to do. */
  readonly floor: Floor | undefined;
  private readonly clients: Api[] = [];
  private process: Process | undefined;

  private constructor(
    private readonly stage: Stage,
    readonly name: ContenderName,
    /** Its program, and flags for it alone. */
    private readonly peer: string[],
    readonly deployment: Deployment,
  ) {
    if (name !== 'floor') return;
    const { lab, sim } = stage;
    const [infra, tenant] = [
      lab.infra.connect(deployment.users.infra.token),
      lab.tenant.connect(deployment.users.tenant.token),
    ];
    this.clients = [infra, tenant];
    this.floor = new Floor(infra, tenant, sim.namespace, sim.clusterName);
  }

  static async create(
    stage: Stage,
    name: ContenderName,
    peer: string[] = [],
    config?: Record<string, unknown>,
  ): Promise<Contender> {
    const { namespace, clusterName } = stage.sim;
    const contender = new Contender(stage, name, peer, await deploy(stage.lab, { namespace, clusterName, config }));
    await Promise.all(contender.clients.map((client) => client.request('GET', '/version')));
    return contender;
  }

  start(): void {
    const [{ sandbox }, { args }] = [this.stage.lab, this.deployment];
    if (this.name === 'kubevirt-ccm') this.process = new Controller(sandbox, args).process;
    const [program = '', ...flags] = this.peer;
    if (this.name === 'peer') this.process = sandbox.spawn(program, [...args, '--secure-port=0', ...flags]);
  }

  /** Readies the floor to clear the stage's Nodes as a new process, and gives the function that starts it. */
  coldFloor(): () => void {
    const { lab, nodes } = this.stage;
    const backlog: Backlog = {
      url: lab.tenant.url,
      ca: lab.tenant.ca,
      token: this.deployment.users.tenant.token,
      answers: [...nodes.items].map(([name, { metadata, status }]) => [
        {
          metadata: { name, uid: metadata?.uid, resourceVersion: metadata?.resourceVersion },
          status: { addresses: status?.addresses },
        },
        this.stage.placement(name),
      ]),
    };
    const input = lab.sandbox.write('floor/backlog.json', JSON.stringify(backlog));
    const outfile = bundled(lab.sandbox, new URL('floor-main.ts', import.meta.url), 'cjs');
    return () => (this.process = lab.sandbox.spawn(process.execPath, [outfile, input]));
  }

  memory(): { resident: number; peak: number } | undefined {
    return this.process?.running && process.platform === 'linux' ? this.process.memory() : undefined;
  }

  /** Fails if the process has ended by itself, since its figures then mean nothing. */
  async stop(): Promise<void> {
    for (const client of this.clients) client.close();
    if (this.process?.running === false) await this.process.output();
    await this.process?.kill();
  }
}
