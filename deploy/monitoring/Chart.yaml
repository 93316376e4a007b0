apiVersion: v2
name: kubevirt-ccm-monitoring
description: One set of alerts and dashboards for all tenants of kubevirt-ccm, however they are served
type: application
version: 0.3.0
appVersion: 0.3.0
annotations:
  ccm.kubevirt.io/app: kubevirt-ccm-monitoring
