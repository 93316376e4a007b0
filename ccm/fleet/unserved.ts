import type { Problem } from '../controllers/health/health.ts';

/** What to do about each state in which the fleet does not serve a labelled Cluster. */
const FIXES = {
  Paused: 'Unpause the Cluster, unless it is being moved.',
  UnknownProfile: 'Correct the label ccm.kubevirt.io/profile, or add the profile to the fleet.',
  NamespaceNotAllowed: "Add the namespace to the profile's `namespaces`, or choose another profile.",
  NoVMs: 'Add workers. VMs that run in another namespace or cluster need the per-tenant chart.',
  SecretMissing: "Wait for the control plane, or compare the profile's kubeconfigSecret with the Secrets there.",
  KubeconfigRefused: 'Use a kubeconfig with an https server and inline credentials.',
  TenantSuspended: "Have the tenant remove objects, raise the profile's memoryBudget, or use the per-tenant chart.",
  TenantFailed: "The fleet's log has the error.",
};

export const UNSERVED_REASONS = Object.keys(FIXES);

export const isUnserved = (reason: string): reason is keyof typeof FIXES => UNSERVED_REASONS.includes(reason);

export const unserved = (reason: keyof typeof FIXES, message: string): Problem => ({
  health: 'Unknown',
  reason,
  subject: 'tenant',
  message,
  fix: FIXES[reason],
});
