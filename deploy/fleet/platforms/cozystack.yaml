# Cozystack's Kubernetes applications. Its chart must label the Cluster and drop its own controller: see docs/platforms.md.
profiles:
  cozystack:
    kubeconfigSecret: { name: '{cluster}-admin-kubeconfig', key: super-admin.svc }
    config:
      # Cozystack also sets apps.cozystack.io/application.name, which no placeholder gives: {cluster} has a prefix.
      infraLabels:
        apps.cozystack.io/application.group: apps.cozystack.io
        apps.cozystack.io/application.kind: Kubernetes
        internal.cozystack.io/tenantresource: 'true'
      loadBalancer:
        creationPollTimeout: 60
        selectorless: true
        enableEPSController: true
      # Cozystack's CAPK live-migrates an evicted VM that can.
      hostDrain: { external: migrates }
podLabels:
  policy.cozystack.io/allow-to-apiserver: 'true'
scrape:
  operator: victoriametrics
