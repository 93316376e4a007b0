# Cluster API with any control plane provider. It is also what the chart has when no profile is given.
profiles:
  default:
    kubeconfigSecret: { name: '{cluster}-kubeconfig', key: value }
