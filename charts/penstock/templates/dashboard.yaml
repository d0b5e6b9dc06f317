{{- if (.Values.dashboard).enabled }}
{{- $name := include "penstock.dashboardName" . }}
{{- /* With another name than the operator's, so that none of its selectors finds these pods. */}}
{{- $selector := dict "app.kubernetes.io/name" "penstock-dashboard" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) (include "penstock.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels | toYaml | nindent 2 }}
{{- $namespace := contains "," .Values.namespace | ternary "" .Values.namespace }}
{{- $proxy := .Values.dashboard.proxy }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata }}
spec:
  # Sessions are in its memory.
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $labels) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- range $field, $value := dict
        "imagePullSecrets" .Values.imagePullSecrets
        "nodeSelector" .Values.nodeSelector
        "securityContext" .Values.podSecurityContext
        "tolerations" .Values.tolerations }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: dashboard
          {{- include "penstock.image" . | nindent 10 }}
          args:
            - dashboard
            - --sign-in
            - --port=8080
            {{- range $flag, $value := dict
              "apis" (include "penstock.apis" .)
              "namespace" $namespace
              "operator-namespace" .Release.Namespace
              "cluster-name" .Values.clusterName
              "url" .Values.dashboard.url
              "proxy-user-header" $proxy.userHeader
              "proxy-groups-header" (and $proxy.userHeader $proxy.groupsHeader)
              "proxy-groups" (and $proxy.userHeader (join "," $proxy.groups))
              "log-level" .Values.logLevel
              "log-format" .Values.logFormat }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
          {{- if $proxy.userHeader }}
          env:
            - name: PENSTOCK_PROXY_SECRET
              valueFrom:
                secretKeyRef:
                  name: {{ $proxy.secretName | required "without a secret, anyone could name any user: set dashboard.proxy.secretName" | quote }}
                  key: secret
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml (.Values.dashboard.resources | default .Values.resources) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- $metadata }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: http
      {{- with .Values.dashboard.ingressFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $role := dict "root" . "account" $name "name" (print (include "penstock.clusterName" .) ":dashboard") }}
{{- $clusterRules := include "penstock.dashboardClusterRules" . }}
{{- $rules := include "penstock.dashboardRules" . }}
{{- if $namespace }}
{{- include "penstock.role" (merge (dict "kind" "Role" "namespace" $namespace "rules" $rules) $role) }}
{{- else }}
{{- $clusterRules = print $clusterRules "\n" $rules }}
{{- end }}
{{- include "penstock.role" (merge (dict "kind" "ClusterRole" "rules" $clusterRules) $role) }}
{{- $leases := "- apiGroups: [coordination.k8s.io]\n  resources: [leases]\n  verbs: [list, watch]" }}
{{- include "penstock.role" (merge (dict "kind" "Role" "name" $name "namespace" .Release.Namespace "rules" $leases) $role) }}
{{- end }}
{{- end }}
