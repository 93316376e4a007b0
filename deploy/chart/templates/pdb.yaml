{{- if and (include "kubevirt-ccm.installed" .) .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* The replicas of a tenant that never came up are not Ready, and must not block a host's drain. */}}
  {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" . | nindent 6 }}
{{- end }}
