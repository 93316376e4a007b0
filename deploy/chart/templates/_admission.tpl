{{/* Not empty when the Pods serve the webhooks. A dry run cannot. */}}
{{- define "kubevirt-ccm.admits" -}}
{{- $dryRun := regexMatch "(^| )--dry.run( |$|=[1tT])" (join " " .Values.extraArgs) -}}
{{- if and (.Values.admission).enabled (not $dryRun) }}true{{ end -}}
{{- end }}

{{/* Of the Service and the Secret. Unlike a release's name, a Service's has no dots and starts with a letter. */}}
{{- define "kubevirt-ccm.admissionName" -}}
{{- $name := printf "%s-admission" (include "kubevirt-ccm.name" .) -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,62}$" $name) }}{{ $name = printf "kubevirt-ccm-%s" (sha256sum $name | trunc 16) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "kubevirt-ccm.webhooksName" -}}
{{ include "kubevirt-ccm.admissionName" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "kubevirt-ccm.admissionArgs" }}
- --admission-bind-address=:{{ .Values.admission.port }}
- --admission-cert-dir=/etc/admission
- --admission-secret={{ .Release.Namespace }}/{{ include "kubevirt-ccm.admissionName" . }}
- --admission-configuration={{ include "kubevirt-ccm.webhooksName" . }}
{{- end }}

{{- define "kubevirt-ccm.admissionVolume" }}
{{- $name := include "kubevirt-ccm.admissionName" . }}
name: admission
mountPath: /etc/admission
projected:
  sources:
    - secret: { name: {{ $name }} }
    {{- if (.Values.admission.certManager).enabled }}
    - secret: { name: {{ $name }}-tls }
    {{- end }}
{{- end }}

{{/* An authority of its own lasts across renewals, so that a certificate which is mounted late is still trusted. */}}
{{- define "kubevirt-ccm.certificates" }}
{{- $name := include "kubevirt-ccm.admissionName" . }}
{{- $issuer := .Values.admission.certManager.issuerRef }}
{{- $objects := list }}
{{- if not $issuer }}
  {{- $issuer = dict "name" (print $name "-ca") }}
  {{- $authority := dict "isCA" true "commonName" $name "duration" "87600h" "secretName" $issuer.name "issuerRef" (dict "name" (print $name "-root")) }}
  {{- $objects = list (list "Issuer" "-root" (dict "selfSigned" dict)) (list "Certificate" "-ca" $authority) (list "Issuer" "-ca" (dict "ca" (dict "secretName" $issuer.name))) }}
{{- end }}
{{- $serving := dict "dnsNames" (list (printf "%s.%s.svc" $name .Release.Namespace)) "secretName" (print $name "-tls") "issuerRef" $issuer }}
{{- range append $objects (list "Certificate" "-tls" $serving) }}
---
apiVersion: cert-manager.io/v1
kind: {{ index . 0 }}
metadata:
  {{- include "kubevirt-ccm.metadataNamed" (list $ (print $name (index . 1))) | nindent 2 }}
spec:
  {{- index . 2 | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes names, prefix* or *. A selector can hold only names, and needs no Kubernetes 1.28. */}}
{{- define "kubevirt-ccm.namespaceSelector" }}
{{- if not (join "" . | contains "*") }}
namespaceSelector:
  matchExpressions:
    - { key: kubernetes.io/metadata.name, operator: In, values: {{ uniq . | toJson }} }
{{- end }}
{{- end }}

{{/*
All that one Deployment's webhooks need. Takes root; subjects; namespaces, where VMs are placed; protected, those where
their evictions are held; and clusterName, if only one cluster is served.
*/}}
{{- define "kubevirt-ccm.admission" }}
{{- with .root }}
{{- $name := include "kubevirt-ccm.admissionName" . }}
{{- $certManager := (.Values.admission.certManager).enabled }}
{{- if eq (int .Values.admission.port) (int .Values.metricsPort) (int .Values.securePort) }}
  {{- fail "admission.port must differ from the other ports" }}
{{- end }}
{{- if include "kubevirt-ccm.name" . | printf "%s-" | hasPrefix "virt-launcher-" }}
  {{- fail "the release's name must not start with virt-launcher: its own Pods would be taken for VMs" }}
{{- end }}

{{- /* `helm template` sees no cluster, and so makes new ones each time. The Pods follow that without a gap. */}}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $data := dict "token" ($stored.token | default (randAlphaNum 32 | lower | b64enc)) }}
{{- if $certManager }}
  {{- include "kubevirt-ccm.certificates" . }}
{{- else if hasKey $stored "ca.crt" }}
  {{- $data = merge $data (pick $stored "ca.crt" "tls.crt" "tls.key") }}
{{- else }}
  {{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
  {{- $own := genSelfSignedCertWithKey $name nil (list $host) 36500 (genPrivateKey "ecdsa") }}
  {{- $data = merge $data (dict "ca.crt" (b64enc $own.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key)) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "kubevirt-ccm.metadataNamed" (list . $name) | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubevirt-ccm.metadataNamed" (list . $name) | nindent 2 }}
spec:
  selector:
    {{- include "kubevirt-ccm.selector" . | nindent 4 }}
  ports:
    - { name: admission, port: {{ .Values.admission.port }}, targetPort: admission }

{{- if .Values.rbac.create }}
{{- $needs := include "kubevirt-ccm.needs.admission" . | fromYamlArray }}
{{- $role := dict "root" . "subjects" $.subjects "needs" $needs "suffix" (print ":own:admission" (.Shard | default "" | printf ":%s" | trimSuffix ":")) }}
{{- include "kubevirt-ccm.role" (merge (dict "scope" "namespace" "namespace" .Release.Namespace) $role) }}
{{- include "kubevirt-ccm.role" (merge (dict "scope" "cluster") $role) }}
{{- end }}

{{- /* With no replica, nobody would answer. */}}
{{- if .Values.replicas }}
{{- $conditions := semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "kubevirt-ccm.webhooksName" . }}
  labels:
    {{- include "kubevirt-ccm.labels" . | nindent 4 }}
  {{- if $certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-tls
  {{- end }}
webhooks:
  {{- range $webhook := ternary (list "pods") (list "pods" "evictions") (empty $.protected) }}
  - name: {{ $webhook }}.ccm.kubevirt.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: {{ $.root.Release.Namespace | quote }}
        name: {{ $name }}
        port: {{ $.root.Values.admission.port }}
        path: /{{ b64dec $data.token }}/{{ $webhook }}
      {{- with get $data "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [{{ ternary "pods" "pods/eviction" (eq $webhook "pods") }}]
        operations: [CREATE]
        scope: Namespaced
    {{- if eq $webhook "pods" }}
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: Ignore
    {{- include "kubevirt-ccm.namespaceSelector" $.namespaces | indent 4 }}
    objectSelector:
      matchExpressions:
        - { key: kubevirt.io, operator: In, values: [virt-launcher] }
        - key: cluster.x-k8s.io/cluster-name
          {{- with $.clusterName }}
          operator: In
          values: [{{ quote . }}]
          {{- else }}
          operator: Exists
          {{- end }}
    {{- else }}
    {{- $narrow := and $conditions (not (has "*" $.protected)) }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    {{- /* Unless it is narrow, a Deployment that is down would stop everyone's drains. */}}
    failurePolicy: {{ ternary "Fail" "Ignore" $narrow }}
    {{- include "kubevirt-ccm.namespaceSelector" $.protected | indent 4 }}
    {{- if $conditions }}
    matchConditions:
      {{- /* An Eviction has no labels. */}}
      - name: launcher-pods
        expression: request.name.startsWith('virt-launcher-')
      {{- if and $narrow (join "" $.protected | contains "*") }}
      {{- $tests := list }}
      {{- range uniq $.protected }}
        {{- $tests = append $tests (printf (ternary "request.namespace.startsWith('%s')" "request.namespace == '%s'" (hasSuffix "*" .)) (trimSuffix "*" .)) }}
      {{- end }}
      - name: served-namespaces
        expression: {{ join " || " $tests | quote }}
      {{- end }}
    {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
