apiVersion: v2
name: kubevirt-ccm
description: The cloud-controller-manager of one tenant cluster whose workers are KubeVirt VMs
type: application
version: 0.3.0
appVersion: 0.3.0
