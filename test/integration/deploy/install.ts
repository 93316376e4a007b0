import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import type { Api } from '../../../hack/lab/api.ts';
import { until } from '../../../hack/lab/wait.ts';
import type { World } from '../../support/world.ts';
import type { Manifest } from './helm.ts';

/** In a Service's spec: nothing routes to a cluster IP here, so the API server is to call its webhooks on loopback. */
export const ON_LOOPBACK = { type: 'ExternalName', externalName: 'localhost', clusterIP: null };

/** Creates the objects for this test. An unknown field is an error. */
export async function apply(world: World, api: Api, objects: Manifest[]) {
  for (const object of objects) {
    const collection = api.of(object.apiVersion, object.kind, object.metadata.namespace);
    const sent = object.kind === 'Service' ? { ...object, spec: { ...object.spec, ...ON_LOOPBACK } } : object;
    await api.request('POST', `${collection.path}?fieldValidation=Strict`, sent);
    world.defer(() => collection.delete(object.metadata.name));
  }
}

/** Fails unless the Pod may run at the restricted level. */
export async function admit(world: World, template: V1PodTemplateSpec) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await world.infra.namespaces.patch(world.namespace, { metadata: { labels } });
  const pod = { apiVersion: 'v1', kind: 'Pod', ...template, metadata: { ...template.metadata, name: 'ccm' } };
  const create = (spec: object) =>
    world.infra.request('POST', `${world.infra.pods(world.namespace).path}?dryRun=All`, { ...pod, spec });
  // The refusal of a laxer Pod shows that the level is in force.
  await until(() =>
    create({ ...pod.spec, securityContext: {} }).then(
      () => false,
      (error: Error) => error.message.includes('violates PodSecurity'),
    ),
  );
  await create(pod.spec!);
}

export async function tokenOf(world: World, account: string) {
  const path = `/api/v1/namespaces/${world.namespace}/serviceaccounts/${account}/token`;
  return (await world.infra.request<{ status: { token: string } }>('POST', path, { spec: {} })).status.token;
}
