{{/* Written by `npm run generate` from the program's descriptors. Do not edit. */}}

{{- define "kubevirt-ccm.controllerNames" }}
- cloud-node-controller
- cloud-node-lifecycle-controller
- host-maintenance-controller
- zone-controller
- service-lb-controller
- kubevirt_eps_controller
{{- end }}

{{- define "kubevirt-ccm.needs.controllers" }}
{{- /* node */}}
{{- if and (has "cloud-node-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [get, list, watch, patch] }
- { scope: tenant, group: "", resource: nodes/status, verbs: [patch] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- if (or (dig "instancesV2" "zoneAndRegionEnabled" true .config) (dig "host" "labels" (list ) .config) (dig "host" "taints" (list ) .config)) }}
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
{{- end }}
{{- end }}
{{- /* lifecycle */}}
{{- if and (has "cloud-node-lifecycle-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch] }
- { scope: tenant, group: "", resource: nodes, verbs: [get, list, watch, patch, delete] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- end }}
{{- /* out-of-service */}}
{{- if and (has "cloud-node-lifecycle-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch] }
- { scope: tenant, group: "", resource: nodes, verbs: [get, list, watch, patch] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- if (regexMatch "[1-9]" (toString (dig "lifecycle" "outOfServiceAfter" 0 .config))) }}
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
{{- end }}
{{- end }}
{{- /* maintenance */}}
{{- if and (has "host-maintenance-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [get, list, watch, patch] }
- { scope: tenant, group: "", resource: nodes/status, verbs: [patch] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- if (and (or (eq "report" (dig "maintenance" "action" "none" .config)) (eq "taint" (dig "maintenance" "action" "none" .config)) (eq "cordon" (dig "maintenance" "action" "none" .config)) (eq "drain" (dig "maintenance" "action" "none" .config))) (has "cordon" (dig "maintenance" "triggers" (list "eviction" "cordon") .config))) }}
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
{{- end }}
{{- if (eq "drain" (dig "maintenance" "action" "none" .config)) }}
- { scope: tenant, group: "", resource: pods, verbs: [list, watch] }
- { scope: tenant, group: "", resource: pods/eviction, verbs: [create] }
{{- end }}
{{- if (and (eq "drain" (dig "maintenance" "action" "none" .config)) (dig "maintenance" "deleteVMIAfterDrain" false .config)) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch, delete] }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get] }
{{- end }}
{{- end }}
{{- /* zones */}}
{{- if and (has "zone-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [list, watch] }
- { scope: tenant, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: persistentvolumes, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: namespaces, verbs: [list, watch], optional: true }
- { scope: tenant, group: "policy", resource: poddisruptionbudgets, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- if (or (dig "instancesV2" "zoneAndRegionEnabled" true .config) (dig "host" "labels" (list ) .config) (dig "host" "taints" (list ) .config)) }}
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
{{- end }}
{{- end }}
{{- /* keep-zone */}}
{{- if and (has "zone-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [list, watch] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
{{- if (eq "prefer" (dig "topology" "keepZone" "never" .config)) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch, patch] }
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
{{- end }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch] }
{{- if .rbac.undoKeepZone }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [patch] }
{{- end }}
{{- end }}
{{- /* placement */}}
{{- if and (has "zone-controller" .controllers) .admission (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch, patch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch, patch] }
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstancemigrations, verbs: [get, list, watch, create, patch, delete] }
- { scope: namespace, group: "cluster.x-k8s.io", resource: machines, verbs: [list, watch], optional: true }
- { scope: namespace, group: "", resource: events, verbs: [create, patch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [list, watch] }
- { scope: tenant, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: persistentvolumes, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: namespaces, verbs: [list, watch], optional: true }
- { scope: tenant, group: "policy", resource: poddisruptionbudgets, verbs: [list, watch], optional: true }
{{- end }}
{{- /* host-drain */}}
{{- if and (has "host-maintenance-controller" .controllers) (dig "instancesV2" "enabled" true .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
{{- if (and .admission (dig "hostDrain" "protect" true .config)) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch, patch] }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch, patch] }
- { scope: cluster, group: "", resource: nodes, verbs: [get] }
- { scope: cluster, group: "", resource: nodes, verbs: [list, watch], optional: true }
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstancemigrations, verbs: [get, list, watch, create, patch, delete] }
- { scope: namespace, group: "cluster.x-k8s.io", resource: machines, verbs: [list, watch], optional: true }
- { scope: namespace, group: "", resource: events, verbs: [create, patch], optional: true }
- { scope: tenant, group: "", resource: nodes, verbs: [list, watch] }
- { scope: tenant, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: persistentvolumes, verbs: [list, watch], optional: true }
- { scope: tenant, group: "", resource: namespaces, verbs: [list, watch], optional: true }
- { scope: tenant, group: "policy", resource: poddisruptionbudgets, verbs: [list, watch], optional: true }
{{- end }}
{{- if (and .admission (dig "hostDrain" "protect" true .config)) }}
- { scope: tenant, group: "", resource: pods, verbs: [list, watch] }
- { scope: tenant, group: "", resource: pods/eviction, verbs: [create] }
{{- end }}
{{- end }}
{{- /* service */}}
{{- if and (has "service-lb-controller" .controllers) (dig "loadBalancer" "enabled" true .config) }}
- { scope: namespace, group: "", resource: services, verbs: [get, list, watch, create, patch, delete] }
- { scope: tenant, group: "", resource: services, verbs: [list, watch, patch] }
- { scope: tenant, group: "", resource: services/status, verbs: [patch] }
- { scope: tenant, group: "", resource: events, verbs: [create, patch], optional: true }
- { scope: tenant, group: "", resource: services, verbs: [get] }
{{- end }}
{{- /* endpointslice */}}
{{- if and (has "kubevirt_eps_controller" .controllers) (dig "loadBalancer" "enabled" true .config) (dig "loadBalancer" "enableEPSController" false .config) }}
- { scope: namespace, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: namespace, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: namespace, group: "", resource: services, verbs: [list, watch] }
- { scope: namespace, group: "discovery.k8s.io", resource: endpointslices, verbs: [get, list, watch, create, patch, delete] }
- { scope: tenant, group: "", resource: nodes, verbs: [list, watch] }
- { scope: tenant, group: "", resource: services, verbs: [list, watch] }
- { scope: tenant, group: "discovery.k8s.io", resource: endpointslices, verbs: [list, watch] }
{{- end }}
{{- end }}

{{- define "kubevirt-ccm.needs.lease" }}
- { scope: tenant, group: "coordination.k8s.io", resource: leases, name: {{ quote . }}, verbs: [get, update] }
- { scope: tenant, group: "coordination.k8s.io", resource: leases, verbs: [create] }
- { scope: tenant, group: "coordination.k8s.io", resource: leases, name: {{ quote . }}, verbs: [list, watch], optional: true }
{{- end }}

{{- define "kubevirt-ccm.needs.securePort" }}
- { scope: cluster, group: "authentication.k8s.io", resource: tokenreviews, verbs: [create] }
- { scope: cluster, group: "authorization.k8s.io", resource: subjectaccessreviews, verbs: [create] }
{{- end }}

{{- define "kubevirt-ccm.needs.admission" }}
- { scope: namespace, group: "", resource: secrets, name: {{ include "kubevirt-ccm.admissionName" . }}, verbs: [list, watch] }
- { scope: cluster, group: "admissionregistration.k8s.io", resource: mutatingwebhookconfigurations, name: {{ include "kubevirt-ccm.webhooksName" . }}, verbs: [get, list, watch] }
{{- end }}

{{- define "kubevirt-ccm.needs.fleet" }}
- { scope: cluster, group: "cluster.x-k8s.io", resource: clusters, verbs: [get, list, watch] }
- { scope: cluster, group: "", resource: events, verbs: [create, patch], optional: true }
- { scope: cluster, group: "ccm.kubevirt.io", resource: tenantreports, verbs: [get, list, watch, create, patch, delete] }
- { scope: cluster, group: "kubevirt.io", resource: virtualmachineinstances, verbs: [get, list, watch] }
- { scope: cluster, group: "", resource: pods, verbs: [list, watch], optional: true }
- { scope: cluster, group: "kubevirt.io", resource: virtualmachines, verbs: [get, list, watch] }
{{- end }}

{{- define "kubevirt-ccm.needs.fleetLease" }}
- { scope: namespace, group: "coordination.k8s.io", resource: leases, verbs: [get, list, watch, create, update] }
{{- end }}
