import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { sameServer, type CommandContext } from '../context.ts';
import { ok, warn, type Finding } from './finding.ts';

/** Flags and config that are valid, and probably not what was meant. */
export function checkSettings({ tenant, warnings }: CommandContext): Finding[] {
  const { clusterName, configured } = tenant.settings;
  const same = sameServer(tenant);
  const findings = [
    ...warnings.map((warning) => warn('config', warning, 'Correct it in the cloud config, or remove it.')),
    same && warn('config', same, 'Give --context and --infra-context, or both kubeconfigs.'),
    !tenant.controllers.includes(NODE_CONTROLLER) &&
      warn(
        'config',
        'the node controller is off, so this one clears no taint',
        'Before any kubelet gets --cloud-provider=external, check instancesV2.enabled and --controllers.',
      ),
    !clusterName &&
      warn(
        'config',
        "without --cluster-name, a Node can match another cluster's VMI in the same namespace",
        "Give the VMIs' cluster.x-k8s.io/cluster-name. Infra Services that exist must carry the same label.",
      ),
  ].filter((finding) => typeof finding === 'object');
  const fine = configured ? 'every key is known' : 'none given; the defaults are assumed';
  return findings.length > 0 ? findings : [ok('config', fine)];
}
