apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm:tenant-blue:blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubevirt-ccm:tenant-blue:blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubevirt-ccm:tenant-blue:blue
subjects:
  - kind: ServiceAccount
    name: blue-kubevirt-ccm
    namespace: tenant-blue
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
data:
  cloud-config: |
    hostDrain:
      external: stops
    namespace: tenant-blue
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/instance: blue
      app.kubernetes.io/name: kubevirt-ccm
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: blue
        app.kubernetes.io/name: kubevirt-ccm
      annotations:
        checksum/config: cb4ce139460208def3f5feb94cb552729a67d4c5fa1d63fdd2e34ed17c33ab88
    spec:
      serviceAccountName: blue-kubevirt-ccm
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
                    app.kubernetes.io/instance: blue
                    app.kubernetes.io/name: kubevirt-ccm
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: blue
                    app.kubernetes.io/name: kubevirt-ccm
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
            - --cloud-provider=kubevirt
            - --cloud-config=/etc/cloud/cloud-config
            - --kubeconfig=/etc/kubernetes/tenant/kubeconfig
            - --cluster-name=blue
            - --controllers=*
            - --leader-elect-resource-name=cloud-controller-manager
            - --leader-elect-resource-namespace=kube-system
            - --metrics-bind-address=:8080
            - --secure-port=0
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
              memory: 512Mi
            requests:
              cpu: 25m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/cloud
              readOnly: true
            - name: tenant
              mountPath: /etc/kubernetes/tenant
              readOnly: true
      volumes:
        - configMap:
            name: blue-kubevirt-ccm
          name: config
        - name: tenant
          secret:
            items:
              - key: admin.svc
                path: kubeconfig
            optional: true
            secretName: blue-admin-kubeconfig
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm
      app.kubernetes.io/instance: blue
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
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm
      app.kubernetes.io/instance: blue
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubevirt-ccm:tenant-blue:blue
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
rules:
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
      - create
      - patch
      - delete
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
kind: RoleBinding
metadata:
  name: kubevirt-ccm:tenant-blue:blue
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubevirt-ccm:tenant-blue:blue
subjects:
  - kind: ServiceAccount
    name: blue-kubevirt-ccm
    namespace: tenant-blue
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
