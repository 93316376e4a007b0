apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantreports.ccm.kubevirt.io
spec:
  group: ccm.kubevirt.io
  scope: Namespaced
  names: { kind: TenantReport, listKind: TenantReportList, plural: tenantreports, singular: tenantreport }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Health, type: string, jsonPath: .status.health }
        - { name: Nodes, type: string, jsonPath: .status.readyNodes }
        - { name: Hosts, type: integer, jsonPath: .status.hosts }
        - { name: Zones, type: integer, jsonPath: .status.zones }
        - { name: Problem, type: string, jsonPath: '.status.problems[0].message' }
        - { name: Reason, type: string, priority: 1, jsonPath: '.status.problems[0].reason' }
        - { name: Lease, type: string, priority: 1, jsonPath: .status.lease }
      schema:
        openAPIV3Schema:
          description: >-
            The health of the Cluster of the same name, as the kubevirt-ccm fleet sees it. It is for people: no
            controller reads it, and the fleet undoes edits.
          type: object
          properties:
            apiVersion: { type: string, description: The version of this schema. }
            kind: { type: string, description: Always TenantReport. }
            metadata: { type: object }
            status:
              description: What the fleet last found. It is written only when it changes.
              type: object
              properties:
                health:
                  description: >-
                    That of the worst problem. Degraded: something is down or stranded. Unknown: nothing is seen to be,
                    but not all can be seen. AtRisk: one fault or drain would do harm. Healthy: none of these.
                  type: string
                  enum: [Healthy, AtRisk, Unknown, Degraded]
                nodes:
                  description: The tenant's Nodes that the fleet looks after. Absent while they cannot be read.
                  type: object
                  required: [ready, total]
                  properties:
                    ready: { type: integer, description: Those that are Ready and initialised on a VM that is up. }
                    total: { type: integer, description: 'All of them, with those whose VM is stopped.' }
                readyNodes: { type: string, description: 'The same as ready/total, for the table.' }
                hosts: { type: integer, description: The hosts under the VMs that are up. }
                zones: { type: integer, description: The zones of those hosts. Absent if a host cannot be read. }
                problems:
                  description: What is wrong, worst first. At most five of one reason are listed.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    required: [reason, message]
                    properties:
                      health: { type: string, enum: [AtRisk, Unknown, Degraded], description: How bad it is. }
                      reason: { type: string, maxLength: 63, description: Its entry in the runbook. }
                      message: { type: string, maxLength: 500, description: What is wrong. It can quote the tenant. }
                      fix: { type: string, maxLength: 500, description: What to do about it. }
                lease:
                  description: >-
                    The Lease, as namespace/name, whose holder keeps this report. If that Lease is no longer renewed,
                    the report is out of date. Absent once the fleet has stopped keeping it.
                  type: string
                conditions:
                  description: Healthy says whether there is no problem, and Kept whether a fleet keeps this report.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string, description: Healthy or Kept. }
                      status: { type: string, enum: ['True', 'False', Unknown], description: Whether it holds. }
                      reason: { type: string, description: 'Why, in one word.' }
                      message: { type: string, description: 'Why, in a sentence.' }
                      lastTransitionTime:
                        { type: string, format: date-time, description: When its status last changed. }
