{{/* Values that are right one by one and wrong together. */}}
{{- define "kubevirt-ccm.check" -}}
{{- if eq (int .Values.metricsPort) (int .Values.securePort) -}}
  {{- fail "securePort must differ from metricsPort" -}}
{{- end -}}
{{- if and (eq .Values.mode "beside") (eq .Values.lease.namespace "kube-system") (eq (include "kubevirt-ccm.leaseName" .) "cloud-controller-manager") -}}
  {{- fail "lease.name: in mode beside this Lease is cloud-provider-kubevirt's, and only one of the two would work" -}}
{{- end -}}
{{- if and (dig "kubeconfig" "" (.Values.config | default dict)) (not .Values.infraKubeconfig.secretName) -}}
  {{- fail "config.kubeconfig: the Pod has no such file. Remove it, and set infraKubeconfig if the VMs are in another cluster" -}}
{{- end -}}
{{- range .Values.extraArgs -}}
  {{- if regexMatch "^--leader.elect=(0|[fF])" . -}}
    {{- fail "extraArgs: leader election must stay on, since a rollout runs two Pods at once" -}}
  {{- end -}}
{{- end -}}
{{- end }}
