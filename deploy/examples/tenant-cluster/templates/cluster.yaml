{{- define "tenant-cluster.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
{{- end -}}
apiVersion: cluster.x-k8s.io/{{ include "tenant-cluster.clusterAPI" . }}
kind: Cluster
metadata:
  {{- include "tenant-cluster.metadata" . | nindent 2 }}
  {{- with .Values.cloudProvider.profile }}
  labels:
    ccm.kubevirt.io/profile: {{ quote . }}
  {{- end }}
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [{{ .Values.podCIDR | quote }}]
    services:
      cidrBlocks: [{{ .Values.serviceCIDR | quote }}]
  controlPlaneRef:
    {{- include "tenant-cluster.ref" (list . .Values.controlPlane.apiVersion "KamajiControlPlane" .Release.Name) | nindent 4 }}
  infrastructureRef:
    {{- include "tenant-cluster.ref" (list . "infrastructure.cluster.x-k8s.io/v1alpha1" "KubevirtCluster" .Release.Name) | nindent 4 }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: KubevirtCluster
metadata:
  {{- include "tenant-cluster.metadata" . | nindent 2 }}
  annotations:
    # Kamaji provides the endpoint, so CAPK must not make a Service for one.
    cluster.x-k8s.io/managed-by: kamaji
---
apiVersion: {{ .Values.controlPlane.apiVersion }}
kind: KamajiControlPlane
metadata:
  {{- include "tenant-cluster.metadata" . | nindent 2 }}
spec:
  version: {{ .Values.kubernetesVersion | quote }}
  replicas: {{ .Values.controlPlane.replicas }}
  dataStoreName: {{ .Values.controlPlane.dataStoreName | quote }}
  network:
    serviceType: {{ .Values.controlPlane.serviceType }}
  kubelet:
    preferredAddressTypes: [InternalIP, ExternalIP]
  addons:
    coreDNS: {}
    kubeProxy: {}
