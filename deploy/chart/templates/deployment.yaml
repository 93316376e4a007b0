{{- if include "kubevirt-ccm.installed" . }}
{{- $selector := include "kubevirt-ccm.selector" . | fromYaml }}
{{- include "kubevirt-ccm.check" . }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end }}
{{- $secrets := dict "tenant" .Values.tenantKubeconfig }}
{{- if .Values.infraKubeconfig.secretName }}{{ $_ := set $secrets "infra" .Values.infraKubeconfig }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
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
        {{- merge (dict "checksum/config" (include "kubevirt-ccm.config" . | sha256sum)) (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubevirt-ccm.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ or (empty .Values.infraKubeconfig.secretName) (not (empty .Values.securePort)) }}
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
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
            - --cloud-provider=kubevirt
            - --cloud-config=/etc/cloud/cloud-config
            - --kubeconfig=/etc/kubernetes/tenant/kubeconfig
            - --cluster-name={{ include "kubevirt-ccm.clusterName" . }}
            - --controllers={{ include "kubevirt-ccm.controllers" . }}
            - --leader-elect-resource-name={{ include "kubevirt-ccm.leaseName" . }}
            - --leader-elect-resource-namespace={{ .Values.lease.namespace }}
            - --metrics-bind-address=:{{ .Values.metricsPort }}
            - --secure-port={{ .Values.securePort }}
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
            - name: config
              mountPath: /etc/cloud
              readOnly: true
            {{- range $side, $_ := $secrets }}
            - name: {{ $side }}
              mountPath: /etc/kubernetes/{{ $side }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "kubevirt-ccm.name" . | quote }}
        {{- range $side, $secret := $secrets }}
        - name: {{ $side }}
          secret:
            secretName: {{ tpl $secret.secretName $ | quote }}
            optional: true
            items:
              - key: {{ $secret.key | quote }}
                path: kubeconfig
        {{- end }}
{{- end }}
