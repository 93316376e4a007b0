{{- include "kubevirt-ccm.networkPolicy" . }}
