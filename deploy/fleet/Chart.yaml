apiVersion: v2
name: kubevirt-ccm-fleet
description: One cloud-controller-manager for every labelled Cluster whose workers are KubeVirt VMs
type: application
version: 0.3.0
appVersion: 0.3.0
annotations:
  ccm.kubevirt.io/app: kubevirt-ccm-fleet
