# A Kamaji control plane with CAPK workers. The Secret is named after the KamajiControlPlane, which has a random
# suffix under a ClusterClass. Its .svc keys reach the tenant through its Service, so no load balancer is in the way.
profiles:
  kamaji:
    kubeconfigSecret: { name: '{controlPlane}-admin-kubeconfig', key: admin.svc }
    config:
      # Up to v0.11.2, CAPK stops an evicted VM whose strategy is External. Set migrates if yours live-migrates it.
      hostDrain: { external: stops }
