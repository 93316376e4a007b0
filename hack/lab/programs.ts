import { accessSync, constants, existsSync, mkdirSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { ENVTEST_INDEX, installEnvtest } from './envtest.ts';
import { Sandbox } from './sandbox.ts';

/** Programs that are installed together, in one folder of the cache. */
interface Bundle {
  folder: string;
  conda: string[];
  /** The minor version of the envtest release that can stand in. */
  envtest?: string;
}

interface Source {
  file?: string;
  bundle?: Bundle;
  /** Any version will do, so PATH is searched before anything is installed. */
  onPath?: boolean;
  debian?: string;
}

const CURRENT: Bundle = {
  folder: 'kubernetes-1.34.3',
  conda: ['etcd', 'kubernetes-server=1.34.3', 'kubernetes-node=1.34.3', 'kubernetes-client=1.34.3'],
};
const OLDEST: Bundle = { folder: 'kubernetes-1.23.6', conda: ['kubernetes-server=1.23.6'], envtest: '1.23' };

const SOURCES = {
  etcd: { bundle: { ...CURRENT, envtest: '1.34' } },
  'kube-apiserver': { bundle: { ...CURRENT, envtest: '1.34' } },
  'kube-apiserver-1.23': { bundle: OLDEST, file: 'kube-apiserver' },
  'kube-scheduler': { bundle: CURRENT },
  'kube-controller-manager': { bundle: CURRENT },
  kubelet: { bundle: CURRENT },
  kubectl: { bundle: { ...CURRENT, envtest: '1.34' }, onPath: true },
  helm: { bundle: { folder: 'helm-4', conda: ['kubernetes-helm=4'] }, onPath: true },
  'node-24': { bundle: { folder: 'node-24', conda: ['nodejs=24'] }, file: 'node' },
  actionlint: { bundle: { folder: 'actionlint-1.7', conda: ['actionlint=1.7'] }, onPath: true },
  shellcheck: { onPath: true, debian: 'shellcheck' },
  prometheus: { onPath: true, debian: 'prometheus' },
  promtool: { onPath: true, debian: 'prometheus' },
  'victoria-metrics': { onPath: true, debian: 'victoria-metrics' },
  vmalert: { onPath: true, debian: 'victoria-metrics' },
  buildah: { onPath: true, debian: 'buildah' },
  runc: { onPath: true, debian: 'runc' },
  containerd: { onPath: true, debian: 'containerd' },
  busybox: { onPath: true, debian: 'busybox' },
  unshare: { onPath: true, debian: 'util-linux' },
} satisfies Record<string, Source>;

export type Program = keyof typeof SOURCES;
export const PROGRAMS = Object.keys(SOURCES) as Program[];

export interface ProgramsOptions {
  env?: NodeJS.ProcessEnv;
  say?: (message: string) => void;
  envtestIndex?: string;
}

function executable(file: string, folders: (string | undefined)[]): string | undefined {
  return folders
    .flatMap((folder) => (folder ? resolve(folder, file) : []))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** Finds programs in KUBEBUILDER_ASSETS, then the cache, then installs them from conda-forge, then from envtest. */
export class Programs {
  private readonly env: NodeJS.ProcessEnv;
  private readonly say: (message: string) => void;
  private readonly envtestIndex: string;
  private readonly cache: string;
  private readonly installs = new Map<string, Promise<string | undefined>>();
  private readonly missed = new Set<Program>();

  constructor({ env = process.env, say = console.error, envtestIndex = ENVTEST_INDEX }: ProgramsOptions = {}) {
    this.env = env;
    this.say = say;
    this.envtestIndex = envtestIndex;
    this.cache = resolve(env.XDG_CACHE_HOME?.length ? env.XDG_CACHE_HOME : join(homedir(), '.cache'), 'kubevirt-ccm');
  }

  /** The program's path, or an error that says what to install. */
  async require(program: Program): Promise<string> {
    const { file = program, bundle, onPath, debian }: Source = SOURCES[program];
    const path = (this.env.PATH ?? '').split(delimiter);
    const envtest = bundle?.envtest && `envtest-${bundle.envtest}`;
    const find = (): string | undefined =>
      executable(file, [
        // A program that is named for its version is not among the assets, which may be of any.
        file === program ? this.env.KUBEBUILDER_ASSETS : undefined,
        ...[bundle?.folder, envtest].map((folder) => folder && join(this.cache, folder, 'bin')),
        ...(onPath ? path : []),
      ]);
    if (!bundle) return find() ?? Promise.reject(new Error(`${program} is missing: apt-get install ${debian ?? ''}`));

    const faults: (string | undefined)[] = [];
    const packages = ['--override-channels', '-c', 'conda-forge', ...bundle.conda];
    const conda = ['micromamba', 'mamba', 'conda'].map((name) => executable(name, path)).find(Boolean);
    if (!find() && conda) {
      const create = (sandbox: Sandbox, prefix: string): Promise<unknown> =>
        sandbox.spawn(conda, ['create', '-y', '-q', '-p', prefix, ...packages], { env: this.env }).output();
      faults.push(await this.install(bundle.folder, 'conda-forge', create));
    }
    if (!find() && envtest) {
      const unpack = (sandbox: Sandbox, prefix: string): Promise<void> =>
        installEnvtest(sandbox, this.envtestIndex, bundle.envtest ?? '', prefix);
      faults.push(await this.install(envtest, 'the envtest release', unpack));
    }
    const found = find();
    if (found) return found;
    const advice = [
      `${program} is missing. Put micromamba, mamba or conda on PATH, and the lab installs ${bundle.conda.join(' ')}`,
      `from conda-forge; or put your own ${file} in`,
      file === program ? 'a folder named by KUBEBUILDER_ASSETS.' : `${join(this.cache, bundle.folder, 'bin')}.`,
    ];
    throw new Error([advice.join(' '), ...faults.filter(Boolean)].join('\n'));
  }

  /** The program's path, or undefined after saying once what to install. In CI nothing is optional. */
  async optional(program: Program): Promise<string | undefined> {
    try {
      return await this.require(program);
    } catch (error) {
      if (this.env.CI === 'true') throw error;
      if (!this.missed.has(program)) this.say(`Going on without what needs ${program}. ${(error as Error).message}`);
      this.missed.add(program);
      return undefined;
    }
  }

  /** Fills a folder of the cache, trying once per process, and gives what went wrong. */
  private install(
    folder: string,
    origin: string,
    fill: (sandbox: Sandbox, prefix: string) => Promise<unknown>,
  ): Promise<string | undefined> {
    const attempt = async (): Promise<undefined> => {
      const target = join(this.cache, folder);
      this.say(`Installing ${folder} from ${origin} into ${this.cache}`);
      mkdirSync(this.cache, { recursive: true });
      const sandbox = new Sandbox(this.cache);
      try {
        await fill(sandbox, join(sandbox.dir, folder));
        // A rename is all or nothing, and fails if a concurrent install came first.
        renameSync(join(sandbox.dir, folder), target);
      } catch (error) {
        if (!existsSync(target)) throw error;
      } finally {
        await sandbox.close();
      }
    };
    const install =
      this.installs.get(folder) ?? attempt().catch((e: unknown) => `Tried ${origin}: ${(e as Error).message}`);
    this.installs.set(folder, install);
    return install;
  }
}
