import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { isNamespace, isObjectName } from '../../providers/names.ts';
import { FLAG_GROUPS, FLAGS, IGNORED_SWITCHES, isIgnored, type Flag, type Flags } from './flags.ts';
import type { TenantName } from './profile.ts';
import { UsageError } from './usage-error.ts';
import { controllers } from './values.ts';

const COMMANDS = ['run', 'fleet', 'status', 'doctor', 'impact', 'repair', 'cleanup'] as const;

/** Flags that only some commands take. */
const ONLY_FOR: Partial<Record<keyof Flags, readonly Invocation['command'][]>> = {
  'all-tenants': ['status', 'doctor', 'impact'],
  host: ['impact'],
  zone: ['impact'],
  check: ['status'],
  'require-running': ['doctor'],
  yes: ['repair', 'cleanup'],
  services: ['cleanup'],
};

export interface Invocation {
  command: (typeof COMMANDS)[number];
  /** From NAMESPACE/CLUSTER. */
  cluster?: TenantName;
  flags: Flags;
  /** The flags that were given a value, and its text. */
  given: ReadonlyMap<string, string>;
  /** Flags of the Go controller that were given and mean nothing here. */
  ignored: string[];
}

const DESCRIPTION = `A cloud-controller-manager for Kubernetes clusters whose workers are KubeVirt VMs.

Commands:
  run      initialise Nodes, keep them true and serve LoadBalancer Services (default)
  fleet    do that for every Cluster API Cluster that has the label ccm.kubevirt.io/profile
  status   show each Node's VMI, host, zone and state; changes nothing
  doctor   check whether it is safe to turn the controller on; changes nothing
  impact   say what draining a host, or losing a zone, would do to the tenant; changes nothing
  repair   list the migrations that would bring VMs back to the zones that need them; --yes makes them
  cleanup  after an uninstall, list what the controller left behind; --yes removes it`;

const EXAMPLES = `
Flags of cloud-provider-kubevirt that mean nothing here are accepted, and named in the log.

Examples:
  kubevirt-cloud-controller-manager --cloud-config=cloud.yaml --kubeconfig=tenant.yaml --cluster-name=blue
  kubevirt-cloud-controller-manager fleet --fleet-config=fleet.yaml --infra-kubeconfig=infra.yaml
  kubectl kubevirt-ccm status team-a/blue
  kubectl kubevirt-ccm status --context=blue --infra-context=infra --namespace=tenant-blue
  kubectl kubevirt-ccm impact -A --host=metal-7`;

const SHORTS = new Map([...FLAGS].flatMap(([name, { short }]) => (short ? [[short, name] as const] : [])));

/** Rewrites pflag's spellings as `--name=value`, which commander reads, and sets aside the flags that we ignore. */
function normalise(args: readonly string[]): { args: string[]; ignored: string[] } {
  const rest = [...args];
  const result: string[] = [];
  const ignored = new Set<string>();
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, long, longValue] = /^--([^=]+)(?:=([^]*))?$/.exec(arg) ?? [];
    const [, short = '', shortValue] = /^-([a-zA-Z])(?:=?([^]+))?$/.exec(arg) ?? [];
    const name = long?.replaceAll('_', '-') ?? SHORTS.get(short);
    let value = longValue ?? shortValue;
    if (name === 'version') {
      if (value !== 'false') result.push('--version');
    } else if (name !== undefined && (FLAGS.has(name) || isIgnored(name))) {
      const isSwitch = FLAGS.get(name)?.type.description === 'bool' || IGNORED_SWITCHES.includes(name);
      // pflag would take the next flag as the value, which is never what was meant.
      value ??= isSwitch ? 'true' : rest[0]?.startsWith('--') ? undefined : rest.shift();
      if (value === undefined) throw new UsageError(`--${name} needs a value`);
      // Cluster API's KubeVirt templates have --cluster-name="x", with no shell to take the quotes off.
      if (FLAGS.has(name)) result.push(`--${name}=${value.replace(/^(["'])([^"']*)\1$/, '$2')}`);
      else ignored.add(`--${name}`);
    } else if (arg !== '') result.push(name === undefined ? arg : `--${name}`);
  }
  return { args: result, ignored: [...ignored] };
}

function programFor(texts: Map<string, string>, print: (text: string) => void): Command {
  const program = new Command('kubevirt-cloud-controller-manager')
    .usage('[run|fleet|status|doctor|impact|repair|cleanup] [NAMESPACE/CLUSTER] [flags]')
    .description(DESCRIPTION)
    .argument('[command]')
    .argument('[cluster]')
    .addHelpText('after', EXAMPLES)
    .exitOverride()
    .configureHelp({ helpWidth: 120, minWidthToWrap: 30 })
    .configureOutput({ writeOut: print, outputError: () => undefined });
  for (const [heading, group] of Object.entries(FLAG_GROUPS)) {
    for (const [name, flag] of Object.entries<Flag<unknown>>(group)) {
      const { description: placeholder = 'name' } = flag.type;
      const value = placeholder === 'bool' ? '[=bool]' : `<${placeholder.length > 20 ? 'name' : placeholder}>`;
      const inFleet = flag.fleetDefault ? `; in fleet ${flag.fleetDefault}` : '';
      const help = flag.default === undefined ? flag.help : `${flag.help} (default: ${flag.default}${inFleet})`;
      const option = new Option(`${flag.short ? `-${flag.short}, ` : ''}--${name} ${value}`, help).helpGroup(heading);
      program.addOption(option).on(`option:${name}`, (text: string) => {
        texts.set(name, placeholder === 'list' && texts.has(name) ? `${texts.get(name) ?? ''},${text}` : text);
      });
    }
  }
  return program
    .optionsGroup('Output:')
    .version(`${manifest.name} ${manifest.version}`, '--version', 'print the version')
    .helpOption('-h, --help', 'print this help');
}

function clusterFrom(word: string, command: Invocation['command']): TenantName {
  if (command === 'run' || command === 'fleet') throw new UsageError(`unexpected argument "${word}"; see --help`);
  const [, namespace = '', name = ''] = /^(.*)\/(.*)$/.exec(word) ?? [];
  if (isNamespace(namespace) && isObjectName(name)) return { namespace, name };
  throw new UsageError(`expected NAMESPACE/CLUSTER, such as team-a/blue, got "${word}"`);
}

function crossCheck(flags: Flags, cluster: TenantName | undefined): string[] {
  const {
    'leader-elect-lease-duration': lease,
    'leader-elect-renew-deadline': renew,
    'leader-elect-retry-period': retry,
  } = flags;
  const electing = flags['leader-elect'];
  return [
    electing && lease <= renew && '--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline',
    electing &&
      renew <= retry * 1.2 &&
      '--leader-elect-renew-deadline must be over 1.2 times --leader-elect-retry-period',
    electing && retry === 0 && '--leader-elect-retry-period must be above 0',
    flags.host?.length === 0 && '--host needs a name',
    flags.host !== undefined && flags.zone !== undefined && 'give --host or --zone, not both',
    cluster !== undefined &&
      (flags['all-tenants'] || flags['cluster-selector'] !== undefined) &&
      'NAMESPACE/CLUSTER takes neither -A nor --cluster-selector',
    flags.services &&
      !cluster &&
      flags['cluster-name'] === undefined &&
      "--services needs --cluster-name, which tells this tenant's infra Services from others'",
    flags.yes && flags['dry-run'] && 'give --yes or --dry-run, not both; without --yes, nothing is changed',
    flags.timeout === 0 && '--timeout must be above 0',
    !flags['tls-cert-file'] !== !flags['tls-private-key-file'] &&
      '--tls-cert-file and --tls-private-key-file go together',
  ].filter((fault) => fault !== false);
}

/** Returns nothing if the help or the version was asked for, and printed. Wrong values are reported all together. */
export function parseArguments(
  argv: readonly string[],
  controllerNames: readonly (readonly string[])[],
  print: (text: string) => void,
): Invocation | undefined {
  const { args, ignored } = normalise(argv);
  const texts = new Map<string, string>();
  const program = programFor(texts, print);
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return undefined;
    const cause =
      error.code === 'commander.excessArguments' ? `unexpected argument "${program.args.at(-1) ?? ''}"` : error.message;
    throw new UsageError(`${cause.replace(/^error: /, '').replace('\n', ' ')}; see --help`);
  }
  const [word = 'run', target] = program.args;
  const command = COMMANDS.find((each) => each === word);
  const hint = /^(true|false)$/.test(word)
    ? `write a switch's value as --name=${word}`
    : `expected ${COMMANDS.join(', ')}`;
  if (!command) throw new UsageError(`unknown command "${word}"; ${hint}`);
  const cluster = target === undefined ? undefined : clusterFrom(target, command);

  const faults: string[] = [];
  const values = [...FLAGS].map(([name, flag]) => {
    const type = name === 'controllers' ? controllers(controllerNames) : flag.type;
    // A template that has nothing to fill in leaves the value empty, which for text means that none is given.
    if (texts.get(name) === '' && !['bool', 'duration', 'n', 'list'].includes(type.description ?? ''))
      texts.delete(name);
    const text = texts.get(name) ?? (command === 'fleet' ? flag.fleetDefault : undefined) ?? flag.default;
    const read = text === undefined ? undefined : type.safeParse(text);
    faults.push(...(read?.error?.issues ?? []).map(({ message }) => `--${name}: ${message}`));
    return [name, read?.data];
  });
  const flags = Object.fromEntries(values) as Flags;
  for (const [name, commands] of Object.entries(ONLY_FOR)) {
    const those = `the command${commands.length > 1 ? 's' : ''} ${commands.join(', ')}`;
    if (!commands.includes(command) && texts.has(name)) faults.push(`--${name} is for ${those}`);
  }
  if (faults.length === 0) faults.push(...crossCheck(flags, cluster));
  if (faults.length > 0) throw new UsageError(...faults);
  return { command, cluster, flags, given: texts, ignored };
}
