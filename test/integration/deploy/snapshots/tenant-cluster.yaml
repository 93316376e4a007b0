apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: blue
  namespace: tenant-blue
spec:
  clusterNetwork:
    pods:
      cidrBlocks:
        - 10.244.0.0/16
    services:
      cidrBlocks:
        - 10.128.0.0/16
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KamajiControlPlane
    name: blue
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: KubevirtCluster
    name: blue
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha2
kind: KamajiControlPlane
metadata:
  name: blue
  namespace: tenant-blue
spec:
  version: v1.32.1
  replicas: 2
  dataStoreName: default
  network:
    serviceType: LoadBalancer
  kubelet:
    preferredAddressTypes:
      - InternalIP
      - ExternalIP
  addons:
    coreDNS: {}
    kubeProxy: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: blue-workers-8df05e41
  namespace: tenant-blue
  annotations:
    helm.sh/resource-policy: keep
spec:
  template:
    spec:
      format: cloud-config
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: KubevirtCluster
metadata:
  name: blue
  namespace: tenant-blue
  annotations:
    cluster.x-k8s.io/managed-by: kamaji
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: KubevirtMachineTemplate
metadata:
  name: blue-workers-9e7448ba
  namespace: tenant-blue
  annotations:
    helm.sh/resource-policy: keep
spec:
  template:
    spec:
      virtualMachineBootstrapCheck:
        checkStrategy: none
      virtualMachineTemplate:
        metadata:
          namespace: tenant-blue
        spec:
          runStrategy: Always
          template:
            spec:
              domain:
                cpu:
                  cores: 2
                devices:
                  disks:
                    - disk:
                        bus: virtio
                      name: system
                memory:
                  guest: 4Gi
              evictionStrategy: External
              volumes:
                - containerDisk:
                    image: worker-disk:v1.32.1
                  name: system
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: blue-workers
  namespace: tenant-blue
spec:
  clusterName: blue
  replicas: 3
  selector:
    matchLabels: {}
  template:
    spec:
      clusterName: blue
      version: v1.32.1
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: blue-workers-8df05e41
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: KubevirtMachineTemplate
        name: blue-workers-9e7448ba
