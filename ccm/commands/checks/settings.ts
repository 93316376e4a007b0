import type { Manager } from '../../manager.ts';
import { sameServer } from '../survey.ts';
import { ok, warn, type Finding } from './finding.ts';

/** Flags and config that are valid, and probably not what was meant. */
export function checkSettings(manager: Manager): Finding[] {
  const { warnings, flags, features } = manager.settings;
  const same = sameServer(manager);
  const findings = [
    ...warnings.map((warning) => warn('config', warning, 'Correct it in the cloud config, or remove it.')),
    same && warn('config', same, 'Give --context and --infra-context, or both kubeconfigs.'),
    !features.node &&
      warn(
        'config',
        'the node controller is off, so this one clears no taint',
        'Before any kubelet gets --cloud-provider=external, check instancesV2.enabled and --controllers.',
      ),
    !flags['cluster-name'] &&
      warn(
        'config',
        "without --cluster-name, a Node can match another cluster's VMI in the same namespace",
        "Give the VMIs' cluster.x-k8s.io/cluster-name. Infra Services that exist must carry the same label.",
      ),
  ].filter((finding) => typeof finding === 'object');
  const fine = flags['cloud-config'] ? 'every key is known' : 'none given; the defaults are assumed';
  return findings.length > 0 ? findings : [ok('config', fine)];
}
