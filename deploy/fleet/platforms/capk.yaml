# Cluster API with any control plane provider. It is the same as giving no profile.
profiles:
  default:
    kubeconfigSecret: { name: '{cluster}-kubeconfig', key: value }
    config:
      # Up to v0.11.2, CAPK stops an evicted VM whose strategy is External. Set migrates if yours live-migrates it.
      hostDrain: { external: stops }
