{{/* The bootstrap template, less its metadata. Nothing here may depend on cloudProvider.enabled. */}}
{{- define "tenant-cluster.bootstrap" -}}
{{- $external := .Values.cloudProvider.externalKubelet -}}
{{- if eq .Values.workers.bootstrap "talos" -}}
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha3
kind: TalosConfigTemplate
spec:
  template:
    spec:
      generateType: none
      data: {{ required "workers.talosConfig is required for Talos workers" .Values.workers.talosConfig | quote }}
      {{- if $external }}
      strategicPatches:
        - |-
          cluster:
            externalCloudProvider:
              enabled: true
      {{- end }}
{{- else -}}
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: {{ ternary (dict "cloud-provider" "external") dict $external | toJson }}
{{- end -}}
{{- end }}

{{/* Takes the v1beta1 template. v1beta2 has arguments as a list, and refuses empty lists and objects. */}}
{{- define "tenant-cluster.kubeadmV1beta2" -}}
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
spec:
  template:
    spec:
      format: cloud-config
      {{- with .spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs }}
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            {{- range $name, $value := . }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
      {{- end }}
{{- end }}

{{- define "tenant-cluster.machine" -}}
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: KubevirtMachineTemplate
spec:
  template:
    spec:
      virtualMachineBootstrapCheck:
        checkStrategy: none
      virtualMachineTemplate:
        metadata:
          namespace: {{ .Release.Namespace | quote }}
        spec:
          runStrategy: Always
          template:
            spec:
              evictionStrategy: External
              domain:
                cpu:
                  cores: {{ .Values.workers.cores }}
                memory:
                  guest: {{ .Values.workers.memory | quote }}
                devices:
                  disks:
                    - name: system
                      disk:
                        bus: virtio
              volumes:
                - name: system
                  containerDisk:
                    image: {{ .Values.workers.image | quote }}
{{- end }}
