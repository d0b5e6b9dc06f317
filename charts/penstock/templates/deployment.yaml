{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- $authorities := list }}
{{- range $kind, $name := .Values.privateCA }}
{{- if $name }}{{ $authorities = append $authorities (dict $kind (dict "name" $name)) }}{{ end }}
{{- end }}
{{- if $authorities }}
{{- $volumes = append $volumes (dict "name" "private-ca" "projected" (dict "sources" $authorities)) }}
{{- $mounts = append $mounts (dict "name" "private-ca" "mountPath" "/etc/penstock/ca" "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "penstock.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "penstock.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (deepCopy (.Values.podAnnotations | default dict)) (dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "penstock.account" . }}
      {{- range $field, $value := dict
        "affinity" .Values.affinity
        "imagePullSecrets" .Values.imagePullSecrets
        "nodeSelector" .Values.nodeSelector
        "priorityClassName" .Values.priorityClassName
        "securityContext" .Values.podSecurityContext
        "tolerations" .Values.tolerations
        "volumes" $volumes }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "penstock.selectorLabels" . | nindent 14 }}
      containers:
        - name: penstock
          {{- include "penstock.image" . | nindent 10 }}
          args:
            - run
            - --leader-elect
            {{- range $flag, $value := dict
              "leader-election-id" (include "penstock.name" .)
              "apis" (include "penstock.apis" .)
              "namespace" .Values.namespace
              "shard-selector" .Values.shardSelector
              "instance-id" .Values.instanceId
              "no-cross-namespace-refs" .Values.noCrossNamespaceRefs
              "egress-allow" (join "," .Values.egress.allow)
              "egress-deny" (join "," .Values.egress.deny)
              "mesh-provider" .Values.meshProvider
              "ingress-class" .Values.ingressClass
              "ingress-annotations-prefix" .Values.ingressAnnotationsPrefix
              "metrics-server" .Values.metricsServer
              "selector-labels" .Values.selectorLabels
              "include-label-prefix" .Values.includeLabelPrefix
              "drain-delay" .Values.drainDelay
              "enable-config-tracking" (ne .Values.configTracking.enabled false | toString)
              "eds-validation-mode" .Values.edsValidationMode
              "readiness-conditions" (ne .Values.readinessConditions false | toString)
              "rollout-observed-generation" .Values.rolloutObservedGeneration
              "log-level" .Values.logLevel
              "log-format" .Values.logFormat
              "slack-url" .Values.slack.url
              "slack-channel" .Values.slack.channel
              "slack-user" .Values.slack.user
              "slack-proxy-url" (.Values.slack.proxyUrl | default .Values.slack.proxy)
              "msteams-url" .Values.msteams.url
              "msteams-proxy-url" .Values.msteams.proxyUrl
              "event-webhook" .Values.eventWebhook
              "notifications-namespace" .Values.notifications.namespace
              "self-service-notification-enabled" .Values.notifications.selfService
              "aws-verify-target-group" .Values.aws.verifyTargetGroups
              "cluster-name" .Values.clusterName }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- if $authorities }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/penstock/ca
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
