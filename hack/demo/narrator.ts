import { styleText } from 'node:util';
import type { Api } from '../lab/api.ts';
import { ZONE } from '../lab/hosts.ts';
import { duration, table } from '../lab/table.ts';

const paint = (format: Parameters<typeof styleText>[0], text: string): string =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(format, text) : text;

/** Prints the story. Its tables are read from the API servers. */
export class Narrator {
  private chapters = 0;
  private shown: string[] = [];

  constructor(
    private readonly infra: Api,
    private readonly tenant: Api,
    private readonly namespace: string,
  ) {}

  chapter(title: string): void {
    console.log(`\n${paint('bold', `${++this.chapters}. ${title}`)}`);
  }

  say(text: string): void {
    console.log(`   ${text}`);
  }

  /** A command, and what it printed. */
  quote(command: string, output: string): void {
    console.log(
      ['', paint('bold', `$ ${command}`), ...output.trimEnd().split('\n')].join('\n     ').replace(/ +$/gm, ''),
    );
    console.log();
  }

  /** Does `act`, and reports how long it took from there until `outcome` resolved, with the time at which it held. */
  async measure(result: string, act: () => unknown, outcome: (what: string) => Promise<number>): Promise<void> {
    const start = performance.now();
    await act();
    const end = await outcome(`this step: ${result}`);
    this.say(`${paint('green', '✔')} ${result} ${paint('cyan', `(${duration(end - start)})`)}`);
  }

  /** Rows that differ from the last table stand out. */
  async showNodes(): Promise<void> {
    const [nodes, vmis, pods] = await Promise.all([
      this.tenant.nodes.list(),
      this.infra.vmis(this.namespace).list(),
      this.tenant.pods().list(),
    ]);
    const rows = nodes.map(({ metadata: { name = '', labels } = {}, spec }) => [
      name,
      vmis.find((vmi) => vmi.metadata?.name === name)?.status?.nodeName ?? '-',
      labels?.[ZONE] ?? '-',
      String(pods.filter((pod) => pod.spec?.nodeName === name).length),
      [...(spec?.taints ?? []).map(({ key }) => key), ...(spec?.unschedulable ? ['(cordoned)'] : [])].join(', ') || '-',
    ]);
    const [header = '', ...lines] = table([['NODE', 'HOST', 'ZONE', 'PODS', 'TAINTS'], ...rows]);
    const contents = rows.map((row) => row.join());
    const styled = lines.map((line, i) => (this.shown.includes(contents[i] ?? '') ? line : paint('yellow', line)));
    console.log(['', paint('dim', header), ...styled].join('\n     '));
    this.shown = contents;
  }
}
