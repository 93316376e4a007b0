apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubevirt-ccm:tenant-blue:blue:tenant
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - discovery.k8s.io
    resources:
      - endpointslices
    verbs:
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
      - ""
    resources:
      - namespaces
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
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - nodes/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - persistentvolumes
    verbs:
      - list
      - watch
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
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
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - services
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - ""
    resources:
      - services/status
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubevirt-ccm:tenant-blue:blue:tenant
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubevirt-ccm:tenant-blue:blue:tenant
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: kubevirt-ccm
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubevirt-ccm:tenant-blue:blue:tenant
  namespace: kube-system
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - cloud-controller-manager
    verbs:
      - get
      - list
      - watch
      - update
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubevirt-ccm:tenant-blue:blue:tenant
  namespace: kube-system
  labels:
    app.kubernetes.io/name: kubevirt-ccm
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubevirt-ccm:tenant-blue:blue:tenant
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: kubevirt-ccm
