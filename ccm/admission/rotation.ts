import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { V1MutatingWebhookConfiguration, V1Secret } from '@kubernetes/client-node';
import { FOLLOW, type Permission } from '../../informers/api/access.ts';
import type { Api } from '../../informers/api/api.ts';
import { Client } from '../../informers/api/client.ts';
import { messageOf } from '../../informers/api/errors.ts';
import { Informer } from '../../informers/cache/informer.ts';
import { identify } from '../../informers/cache/store.ts';
import { every, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { sparseGauge, type Meter } from '../telemetry/meter.ts';
import type { AdmissionPort, WebhookObjects } from '../telemetry/servers.ts';
import { Credentials, type Material } from './credentials.ts';

export const FAILS_OPEN = sparseGauge(
  'kubevirt_ccm_eviction_webhook_fails_open',
  '1 if evictions go ahead while no replica answers, 0 if they are refused.',
);

const SECRETS = { group: '', version: 'v1', plural: 'secrets' };
const CONFIGURATIONS = {
  group: 'admissionregistration.k8s.io',
  version: 'v1',
  plural: 'mutatingwebhookconfigurations',
};
const RELOAD_INTERVAL = 2000;

export const rotationPermissions = ({ secret, configuration }: WebhookObjects): Permission[] => [
  { ...SECRETS, ...secret, verbs: FOLLOW },
  { ...CONFIGURATIONS, name: configuration, verbs: ['get', ...FOLLOW] },
];

export interface RotationOptions {
  api: Api;
  meter: Meter;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

const decoded = (base64: string): string => Buffer.from(base64, 'base64').toString();

/** The kubelet brings a Secret to its folder a minute late, and API servers expect what is new at once. */
function followObjects(
  { secret, configuration }: WebhookObjects,
  offer: (read: () => Partial<Material>) => void,
  options: RotationOptions,
): void {
  const { api, meter, clock, log, signal } = options;
  const common = { api, clock, log, optional: true };
  const secrets = new Informer({
    ...common,
    resource: { ...SECRETS, namespace: secret.namespace },
    name: secret.name,
    trim({ metadata, data = {} }: V1Secret) {
      const [cert, key, token] = ['tls.crt', 'tls.key', 'token'].map((file) => data[file] && decoded(data[file]));
      return { ...identify({ metadata }), cert, key, token: token?.trim() };
    },
  });
  subscribeUntil(signal, secrets.changes, ([, { after }]) => after && offer(() => after));
  secrets.start(signal);

  const configurations = new Informer({
    ...common,
    resource: CONFIGURATIONS,
    name: configuration,
    trim: ({ metadata, webhooks }: V1MutatingWebhookConfiguration) => ({
      ...identify({ metadata }),
      policy: webhooks?.find(({ clientConfig }) => clientConfig.service?.path?.endsWith('/evictions'))?.failurePolicy,
    }),
  });
  meter.onScrape(signal, (set) => {
    const policy = configurations.view().get(configuration)?.policy;
    if (policy) set(FAILS_OPEN, Number(policy === 'Ignore'));
  });
  configurations.start(signal);
}

/** Follows the certificate and token until the signal aborts. It throws if the folder does not hold usable ones now. */
export function followCredentials(
  { folder, objects }: AdmissionPort,
  onNewest: (newest: Material) => void,
  options: RotationOptions,
): Credentials {
  const { api, clock, log, signal } = options;
  const readBundle = async (name: string): Promise<string> => {
    const found = await new Client({ api, clock, urgent: true }).get<V1MutatingWebhookConfiguration>(
      CONFIGURATIONS,
      name,
      signal,
    );
    return decoded(found?.webhooks?.[0]?.clientConfig.caBundle ?? '');
  };
  const credentials = new Credentials(clock, objects && (() => readBundle(objects.configuration)));
  const offer = (read: () => Partial<Material> | undefined): void => {
    try {
      const change = read();
      if (!change || credentials.isNewest(change)) return;
      onNewest(credentials.offer(change));
      log.info('Took a new admission certificate or token');
    } catch (error) {
      log.warn('Keeping the last admission certificate and token', { cause: messageOf(error) });
    }
  };

  const file = (name: string): string => readFileSync(join(folder, name), 'utf8');
  const readFolder = (): Material => ({ cert: file('tls.crt'), key: file('tls.key'), token: file('token').trim() });
  let onDisk = readFolder();
  onNewest(credentials.offer(onDisk));
  every(clock, RELOAD_INTERVAL, signal, () =>
    offer(() => {
      const before = onDisk;
      onDisk = readFolder();
      return isDeepStrictEqual(before, onDisk) ? undefined : onDisk;
    }),
  );
  if (objects) followObjects(objects, offer, options);
  return credentials;
}
