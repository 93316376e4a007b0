{{- define "kubevirt-ccm.args" }}
- --cloud-provider=kubevirt
- --cloud-config=/etc/cloud/cloud-config
- --kubeconfig=/etc/kubernetes/tenant/kubeconfig
- --cluster-name={{ include "kubevirt-ccm.clusterName" . }}
- --controllers={{ include "kubevirt-ccm.controllers" . }}
- --leader-elect-resource-name={{ include "kubevirt-ccm.leaseName" . }}
- --leader-elect-resource-namespace={{ .Values.lease.namespace }}
- --metrics-bind-address=:{{ .Values.metricsPort }}
- --secure-port={{ .Values.securePort }}
{{- end }}

{{- define "kubevirt-ccm.volumes" }}
{{- $secrets := dict "tenant" .Values.tenantKubeconfig }}
{{- if .Values.infraKubeconfig.secretName }}{{ $_ := set $secrets "infra" .Values.infraKubeconfig }}{{ end }}
- name: config
  mountPath: /etc/cloud
  configMap:
    name: {{ include "kubevirt-ccm.name" . | quote }}
{{- range $side, $secret := $secrets }}
- name: {{ $side }}
  mountPath: /etc/kubernetes/{{ $side }}
  secret:
    secretName: {{ tpl $secret.secretName $ | quote }}
    optional: true
    items:
      - key: {{ $secret.key | quote }}
        path: kubeconfig
{{- end }}
{{- end }}

{{- if include "kubevirt-ccm.installed" . }}
{{- include "kubevirt-ccm.check" . }}
{{- include "kubevirt-ccm.deployment" (dict
  "root" .
  "config" (include "kubevirt-ccm.config" .)
  "args" (include "kubevirt-ccm.args" . | fromYamlArray)
  "token" (or (empty .Values.infraKubeconfig.secretName) (not (empty .Values.securePort)))
  "volumes" (include "kubevirt-ccm.volumes" . | fromYamlArray)
) }}
{{- end }}
