import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Sandbox } from '../../../hack/lab/sandbox.ts';

export interface Image {
  root: string;
  config: { User?: string; Env?: string[]; Entrypoint?: string[]; WorkingDir?: string };
}

/** Where a container sees the sandbox's folder `config`. */
export const CONFIG = '/etc/ccm';

/**
 * Runs an image as the chart's Pod does: as the image's own user, read-only and with no capabilities. It shares the
 * machine's network, where the lab listens on loopback.
 */
export function runImage(runc: string, sandbox: Sandbox, { root, config }: Image, args: string[]) {
  const id = `kubevirt-ccm-${randomBytes(4).toString('hex')}`;
  const [uid = 0, gid = 0] = config.User?.split(':').map(Number) ?? [];
  const spec = {
    ociVersion: '1.0.2',
    root: { path: root, readonly: true },
    process: {
      user: { uid, gid },
      args: [...(config.Entrypoint ?? []), ...args],
      // Without the base image's PATH, as under a distroless one.
      env: [],
      cwd: config.WorkingDir || '/',
      capabilities: {},
      noNewPrivileges: true,
    },
    mounts: [
      { destination: '/proc', type: 'proc', source: 'proc' },
      { destination: '/dev', type: 'tmpfs', source: 'tmpfs', options: ['nosuid', 'mode=755'] },
      { destination: CONFIG, type: 'bind', source: join(sandbox.dir, 'config'), options: ['bind', 'ro'] },
    ],
    linux: { namespaces: ['pid', 'mount', 'ipc', 'uts'].map((type) => ({ type })) },
  };
  sandbox.write(`${id}/config.json`, JSON.stringify(spec));
  const call = (...words: string[]) => sandbox.spawn(runc, [`--root=${sandbox.dir}/runc`, ...words, id]);
  return {
    process: call('run', `--bundle=${join(sandbox.dir, id)}`),
    pid: async (): Promise<number> => JSON.parse(await call('state').output()).pid,
    /** The container outlives a runc that is killed. */
    remove: () => call('delete', '--force').exited,
  };
}
