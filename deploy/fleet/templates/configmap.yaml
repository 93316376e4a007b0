apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
data:
  fleet-config: |
    {{- include "kubevirt-ccm-fleet.config" . | nindent 4 }}
