# A Kamaji control plane with CAPK workers. The Secret is named after the KamajiControlPlane, taken here to be named
# like the Cluster. Its .svc keys reach the tenant through its Service, so no load balancer is in the way.
profiles:
  kamaji:
    kubeconfigSecret: { name: '{cluster}-admin-kubeconfig', key: admin.svc }
