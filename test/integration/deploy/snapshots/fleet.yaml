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
      - kubevirt.io
    resources:
      - virtualmachineinstances
      - virtualmachines
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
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
      - services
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
          image: kubevirt-ccm:0.2.0
          imagePullPolicy: IfNotPresent
          command:
            - /bin/kubevirt-cloud-controller-manager
          args:
            - fleet
            - --fleet-config=/etc/fleet/fleet-config
            - --metrics-bind-address=:8080
            - --logging-format=text
            - --v=0
          ports:
            - name: metrics
              containerPort: 8080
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
      volumes:
        - configMap:
            name: kubevirt-ccm-fleet
          name: config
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
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: kubevirt-ccm-fleet
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm-fleet
  name: kubevirt-ccm-fleet
  namespace: fleet
