# The roles that version 0.1.0 of the chart rendered. Never update them: clusters still have these.
# default: no values. everything: enableEPSController, and drains with deleteVMIAfterDrain. The others: that preset.
# An entry with no namespace is a ClusterRole, and VMS stands for the VMs' namespace.
default:
  infra:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
    - namespace: VMS
      rules:
        - { apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch] }
        - { apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [get, list, watch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, create, patch, delete] }
  tenant:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [list, watch, get, patch, delete] }
        - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, patch] }
        - { apiGroups: [''], resources: [services/status], verbs: [patch] }
        - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    - namespace: kube-system
      rules:
        - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
        - {
            apiGroups: [coordination.k8s.io],
            resources: [leases],
            resourceNames: [cloud-controller-manager],
            verbs: [get, list, watch, update],
          }
everything:
  infra:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
    - namespace: VMS
      rules:
        - { apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch, delete] }
        - { apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [get, list, watch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, create, patch, delete] }
        - {
            apiGroups: [discovery.k8s.io],
            resources: [endpointslices],
            verbs: [get, list, watch, create, patch, delete],
          }
  tenant:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [list, watch, get, patch, delete] }
        - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
        - { apiGroups: [''], resources: [pods], verbs: [list, watch] }
        - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, patch] }
        - { apiGroups: [''], resources: [services/status], verbs: [patch] }
        - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
        - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    - namespace: kube-system
      rules:
        - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
        - {
            apiGroups: [coordination.k8s.io],
            resources: [leases],
            resourceNames: [cloud-controller-manager],
            verbs: [get, list, watch, update],
          }
cozystack:
  infra:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [get] }
    - namespace: VMS
      rules:
        - { apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch] }
        - { apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [get, list, watch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, create, patch, delete] }
        - {
            apiGroups: [discovery.k8s.io],
            resources: [endpointslices],
            verbs: [get, list, watch, create, patch, delete],
          }
  tenant:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [list, watch, get, patch, delete] }
        - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, patch] }
        - { apiGroups: [''], resources: [services/status], verbs: [patch] }
        - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
        - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    - namespace: kube-system
      rules:
        - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
        - {
            apiGroups: [coordination.k8s.io],
            resources: [leases],
            resourceNames: [cloud-controller-manager],
            verbs: [get, list, watch, update],
          }
hypershift:
  infra:
    - namespace: VMS
      rules:
        - { apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch] }
        - { apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [get, list, watch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, create, patch, delete] }
  tenant:
    - rules:
        - { apiGroups: [''], resources: [nodes], verbs: [list, watch, get, patch, delete] }
        - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
        - { apiGroups: [''], resources: [services], verbs: [list, watch, get, patch] }
        - { apiGroups: [''], resources: [services/status], verbs: [patch] }
        - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    - namespace: kube-system
      rules:
        - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
        - {
            apiGroups: [coordination.k8s.io],
            resources: [leases],
            resourceNames: [cloud-controller-manager],
            verbs: [get, list, watch, update],
          }
