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
      - authorization.k8s.io
    resources:
      - subjectaccessreviews
    verbs:
      - create
  - apiGroups:
      - authentication.k8s.io
    resources:
      - tokenreviews
    verbs:
      - create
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
    kubeconfig: /etc/kubernetes/infra/kubeconfig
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
        team: a
      annotations:
        checksum/config: 76eec9d2c6be74ed6312accf4d66f1a5af9bc5aed862f00a36e8e1905da39131
        note: b
    spec:
      serviceAccountName: blue-kubevirt-ccm
      automountServiceAccountToken: true
      enableServiceLinks: false
      imagePullSecrets:
        - name: pull
      priorityClassName: high
      nodeSelector:
        pool: system
      tolerations:
        - operator: Exists
      affinity:
        podAffinity: {}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: mine/ccm:1@sha256:0000000000000000000000000000000000000000000000000000000000000000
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
            - --secure-port=10258
            - --logging-format=text
            - --v=0
            - --dry-run
          env:
            - name: NO_PROXY
              value: .svc
          ports:
            - name: metrics
              containerPort: 8080
            - name: https
              containerPort: 10258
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
            - name: infra
              mountPath: /etc/kubernetes/infra
              readOnly: true
            - name: tenant
              mountPath: /etc/kubernetes/tenant
              readOnly: true
      volumes:
        - configMap:
            name: blue-kubevirt-ccm
          name: config
        - name: infra
          secret:
            items:
              - key: kubeconfig
                path: kubeconfig
            optional: true
            secretName: infra
        - name: tenant
          secret:
            items:
              - key: value
                path: kubeconfig
            optional: true
            secretName: blue-kubeconfig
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
        - port: https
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
apiVersion: v1
kind: ServiceAccount
metadata:
  name: blue-kubevirt-ccm
  namespace: tenant-blue
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
