apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machines
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - services
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ccm.kubevirt.io
    resources:
      - tenantreports
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachineinstancemigrations
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachineinstances
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachines
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:default
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - services
    verbs:
      - create
      - patch
      - delete
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachineinstancemigrations
    verbs:
      - create
      - patch
      - delete
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachineinstances
    verbs:
      - patch
  - apiGroups:
      - kubevirt.io
    resources:
      - virtualmachines
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
    resourceNames:
      - kubevirt-ccm-fleet-admission.fleet
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:reports:view
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - ccm.kubevirt.io
    resources:
      - tenantreports
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - kubevirt-ccm-fleet
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet
subjects:
  - kind: ServiceAccount
    name: kubevirt-ccm-fleet
    namespace: fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:default
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:default
subjects:
  - kind: ServiceAccount
    name: kubevirt-ccm-fleet
    namespace: fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
subjects:
  - kind: ServiceAccount
    name: kubevirt-ccm-fleet
    namespace: fleet
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubevirt-ccm-fleet
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
data:
  fleet-config: |
    profiles:
      default: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantreports.ccm.kubevirt.io
spec:
  group: ccm.kubevirt.io
  scope: Namespaced
  names:
    kind: TenantReport
    listKind: TenantReportList
    plural: tenantreports
    singular: tenantreport
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Health
          type: string
          jsonPath: .status.health
        - name: Nodes
          type: string
          jsonPath: .status.readyNodes
        - name: Hosts
          type: integer
          jsonPath: .status.hosts
        - name: Zones
          type: integer
          jsonPath: .status.zones
        - name: Problem
          type: string
          jsonPath: .status.problems[0].message
        - name: Reason
          type: string
          priority: 1
          jsonPath: .status.problems[0].reason
        - name: Lease
          type: string
          priority: 1
          jsonPath: .status.lease
      schema:
        openAPIV3Schema:
          description: "The health of the Cluster of the same name, as the kubevirt-ccm fleet sees it. It is for people: no controller reads it, and the fleet undoes edits."
          type: object
          properties:
            apiVersion:
              type: string
              description: The version of this schema.
            kind:
              type: string
              description: Always TenantReport.
            metadata:
              type: object
            status:
              description: What the fleet last found. It is written only when it changes.
              type: object
              properties:
                health:
                  description: "That of the worst problem. Degraded: something is down or stranded. Unknown: nothing is seen to be, but not all can be seen. AtRisk: one fault or drain would do harm. Healthy: none of these."
                  type: string
                  enum:
                    - Healthy
                    - AtRisk
                    - Unknown
                    - Degraded
                nodes:
                  description: The tenant's Nodes that the fleet looks after. Absent while they cannot be read.
                  type: object
                  required:
                    - ready
                    - total
                  properties:
                    ready:
                      type: integer
                      description: Those that are Ready and initialised on a VM that is up.
                    total:
                      type: integer
                      description: All of them, with those whose VM is stopped.
                readyNodes:
                  type: string
                  description: The same as ready/total, for the table.
                hosts:
                  type: integer
                  description: The hosts under the VMs that are up.
                zones:
                  type: integer
                  description: The zones of those hosts. Absent if a host cannot be read.
                problems:
                  description: What is wrong, worst first. At most five of one reason are listed.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    required:
                      - reason
                      - message
                    properties:
                      health:
                        type: string
                        enum:
                          - AtRisk
                          - Unknown
                          - Degraded
                        description: How bad it is.
                      reason:
                        type: string
                        maxLength: 63
                        description: Its entry in the runbook.
                      message:
                        type: string
                        maxLength: 500
                        description: What is wrong. It can quote the tenant.
                      fix:
                        type: string
                        maxLength: 500
                        description: What to do about it.
                lease:
                  description: The Lease, as namespace/name, whose holder keeps this report. If that Lease is no longer renewed, the report is out of date. Absent once the fleet has stopped keeping it.
                  type: string
                conditions:
                  description: Healthy says whether there is no problem, and Kept whether a fleet keeps this report.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: Healthy or Kept.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, in one word.
                      message:
                        type: string
                        description: Why, in a sentence.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When its status last changed.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubevirt-ccm-fleet
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  minReadySeconds: 60
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/instance: kubevirt-ccm-fleet
      app.kubernetes.io/name: kubevirt-ccm-fleet
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: kubevirt-ccm-fleet
        app.kubernetes.io/name: kubevirt-ccm-fleet
      annotations:
        checksum/config: 48d4990c067787258f05d47e6f91ab07d095c686363471d5fc6af16efa0b37dd
    spec:
      serviceAccountName: kubevirt-ccm-fleet
      automountServiceAccountToken: true
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: kubevirt-ccm-fleet
                    app.kubernetes.io/name: kubevirt-ccm-fleet
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: kubevirt-ccm-fleet
                    app.kubernetes.io/name: kubevirt-ccm-fleet
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: kubevirt-ccm:0.3.0
          imagePullPolicy: IfNotPresent
          command:
            - /bin/kubevirt-cloud-controller-manager
          args:
            - fleet
            - --fleet-config=/etc/fleet/fleet-config
            - --metrics-bind-address=:8080
            - --admission-bind-address=:9443
            - --admission-cert-dir=/etc/admission
            - --admission-secret=fleet/kubevirt-ccm-fleet-admission
            - --admission-configuration=kubevirt-ccm-fleet-admission.fleet
            - --logging-format=text
            - --v=0
          ports:
            - name: metrics
              containerPort: 8080
            - name: admission
              containerPort: 9443
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/fleet
              readOnly: true
            - name: admission
              mountPath: /etc/admission
              readOnly: true
      volumes:
        - configMap:
            name: kubevirt-ccm-fleet
          name: config
        - name: admission
          projected:
            sources:
              - secret:
                  name: kubevirt-ccm-fleet-admission
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubevirt-ccm-fleet-admission.fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
webhooks:
  - name: pods.ccm.kubevirt.io
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        namespace: fleet
        name: kubevirt-ccm-fleet-admission
        port: 9443
        path: /RANDOM/pods
      caBundle: RANDOM
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        resources:
          - pods
        operations:
          - CREATE
        scope: Namespaced
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: Ignore
    objectSelector:
      matchExpressions:
        - key: kubevirt.io
          operator: In
          values:
            - virt-launcher
        - key: cluster.x-k8s.io/cluster-name
          operator: Exists
  - name: evictions.ccm.kubevirt.io
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        namespace: fleet
        name: kubevirt-ccm-fleet-admission
        port: 9443
        path: /RANDOM/evictions
      caBundle: RANDOM
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        resources:
          - pods/eviction
        operations:
          - CREATE
        scope: Namespaced
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    failurePolicy: Ignore
    matchConditions:
      - name: launcher-pods
        expression: request.name.startsWith('virt-launcher-')
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubevirt-ccm-fleet
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm-fleet
      app.kubernetes.io/instance: kubevirt-ccm-fleet
  policyTypes:
    - Ingress
  ingress:
    - ports:
        - port: metrics
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - key: kubevirt.io
                operator: NotIn
                values:
                  - virt-launcher
    - ports:
        - port: admission
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubevirt-ccm-fleet
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm-fleet
      app.kubernetes.io/instance: kubevirt-ccm-fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - kubevirt-ccm-fleet-admission
    verbs:
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:lease
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - list
      - watch
      - create
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:admission
subjects:
  - kind: ServiceAccount
    name: kubevirt-ccm-fleet
    namespace: fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:lease
  namespace: fleet
  labels:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubevirt-ccm-fleet:fleet:kubevirt-ccm-fleet:own:lease
subjects:
  - kind: ServiceAccount
    name: kubevirt-ccm-fleet
    namespace: fleet
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm-fleet
  name: kubevirt-ccm-fleet-admission
  namespace: fleet
data:
  ca.crt: RANDOM
  tls.crt: RANDOM
  tls.key: RANDOM
  token: RANDOM
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm-fleet
  name: kubevirt-ccm-fleet-admission
  namespace: fleet
spec:
  selector:
    app.kubernetes.io/name: kubevirt-ccm-fleet
    app.kubernetes.io/instance: kubevirt-ccm-fleet
  ports:
    - name: admission
      port: 9443
      targetPort: admission
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm-fleet
  name: kubevirt-ccm-fleet
  namespace: fleet
