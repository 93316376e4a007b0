{{- if and (include "kubevirt-ccm.installed" .) (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" . | nindent 6 }}
  {{- /* The kubelet's probes need no rule: a policy never blocks a Pod's own node. */}}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: metrics
        {{- if .Values.securePort }}
        - port: https
        {{- end }}
      from:
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - { key: kubevirt.io, operator: NotIn, values: [virt-launcher] }
        {{- end }}
{{- end }}
