{{/*
Takes root; config, the text whose change rolls the Pods; args; token, whether the account's is mounted; volumes,
each with a mountPath; and perhaps minReadySeconds.
*/}}
{{- define "kubevirt-ccm.deployment" }}
{{- with .root }}
{{- $selector := include "kubevirt-ccm.selector" . | fromYaml }}
{{- $admits := include "kubevirt-ccm.admits" . }}
{{- $volumes := $.volumes }}
{{- if $admits }}{{ $volumes = append $volumes (include "kubevirt-ccm.admissionVolume" . | fromYaml) }}{{ end }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- with $.minReadySeconds }}
  minReadySeconds: {{ . }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge dict $selector (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (sha256sum $.config)) (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubevirt-ccm.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ $.token }}
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.root.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range $key, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
            - weight: {{ $weight }}
              podAffinityTerm:
                topologyKey: {{ $key }}
                labelSelector:
                  matchLabels:
                    {{- toYaml $selector | nindent 20 }}
            {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: controller
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/kubevirt-cloud-controller-manager]
          args:
            {{- toYaml $.args | nindent 12 }}
            {{- if $admits }}
            {{- include "kubevirt-ccm.admissionArgs" . | trim | nindent 12 }}
            {{- end }}
            - --logging-format={{ .Values.logFormat }}
            - --v={{ .Values.verbosity }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
            {{- with .Values.securePort }}
            - name: https
              containerPort: {{ . }}
            {{- end }}
            {{- if $admits }}
            - name: admission
              containerPort: {{ .Values.admission.port }}
            {{- end }}
          {{- /* Only readiness depends on the API servers, so their outages restart nothing. */}}
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- range $volumes }}
            - name: {{ .name }}
              mountPath: {{ .mountPath }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $volumes }}
        - {{ omit . "mountPath" | toJson }}
        {{- end }}
{{- end }}
{{- end }}

{{- define "kubevirt-ccm.disruptionBudget" }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* The replicas of a tenant that never came up are not Ready, and must not block a host's drain. */}}
  {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" . | nindent 6 }}
{{- end }}
{{- end }}

{{- define "kubevirt-ccm.networkPolicy" }}
{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" . | nindent 6 }}
  {{- /* The kubelet's probes need no rule: a policy never blocks a Pod's own node. */}}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: metrics
        {{- if .Values.securePort }}
        - port: https
        {{- end }}
      from:
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - { key: kubevirt.io, operator: NotIn, values: [virt-launcher] }
        {{- end }}
    {{- /* No selector finds the API server, which calls from a host or through a tunnel. The token keeps others out. */}}
    {{- if include "kubevirt-ccm.admits" . }}
    - ports:
        - port: admission
    {{- end }}
{{- end }}
{{- end }}

{{/* Takes root, operator, interval, labels for the object, and targetLabels for every series. */}}
{{- define "kubevirt-ccm.scrape" }}
{{- $victoria := eq .operator "victoriametrics" }}
{{- /* KubeVirtCCMDown tells our targets from others by the second of these. */}}
{{- $own := dict "job" (include "kubevirt-ccm.job" .root) "app_kubernetes_io_name" (include "kubevirt-ccm.app" .root) }}
apiVersion: {{ ternary "operator.victoriametrics.com/v1beta1" "monitoring.coreos.com/v1" $victoria }}
kind: {{ ternary "VMPodScrape" "PodMonitor" $victoria }}
metadata:
  {{- include "kubevirt-ccm.metadataWith" (list .root .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" .root | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      {{ ternary "relabelConfigs" "relabelings" $victoria }}:
        {{- range $label, $value := merge $own (.targetLabels | default dict) }}
        - action: replace
          targetLabel: {{ $label }}
          replacement: {{ quote $value }}
        {{- end }}
{{- end }}
