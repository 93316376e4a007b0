apiVersion: v2
name: tenant-cluster
description: A Kamaji control plane with CAPK workers, and kubevirt-ccm as an option
type: application
version: 0.1.0
dependencies:
  # charts/kubevirt-ccm is a link to deploy/chart, so there is nothing to fetch.
  - name: kubevirt-ccm
    version: '*'
    condition: cloudProvider.enabled
