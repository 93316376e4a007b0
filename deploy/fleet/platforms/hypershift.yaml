# Hosted clusters whose VMs are in the management cluster. HyperShift always runs a controller of its own, so this one
# runs beside it, and adds what that lacks, such as zones: see docs/platforms.md.
profiles:
  hypershift:
    mode: beside
    kubeconfigSecret: { name: service-network-admin-kubeconfig, key: kubeconfig }
    config:
      # HyperShift's CAPK live-migrates an evicted VM that can.
      hostDrain: { external: migrates }
