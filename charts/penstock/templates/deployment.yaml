apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  # There is no leader election, so two must never run at once.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: penstock
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: penstock
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: penstock
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          args:
            - run
            - {{ print "--mesh-provider=" .Values.meshProvider | quote }}
            - {{ print "--ingress-class=" .Values.ingressClass | quote }}
            - {{ print "--ingress-annotations-prefix=" .Values.ingressAnnotationsPrefix | quote }}
            - {{ print "--metrics-server=" .Values.metricsServer | quote }}
            - {{ print "--namespace=" .Values.namespace | quote }}
            - {{ print "--selector-labels=" .Values.selectorLabels | quote }}
            - {{ print "--drain-delay=" .Values.drainDelay | quote }}
            - {{ print "--enable-config-tracking=" .Values.configTracking.enabled | quote }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            {{- range $flag, $value := dict
              "no-cross-namespace-refs" .Values.noCrossNamespaceRefs
              "slack-url" .Values.slack.url
              "slack-channel" .Values.slack.channel
              "slack-user" .Values.slack.user
              "slack-proxy-url" (.Values.slack.proxyUrl | default .Values.slack.proxy)
              "msteams-url" .Values.msteams.url
              "msteams-proxy-url" .Values.msteams.proxyUrl
              "event-webhook" .Values.eventWebhook
              "cluster-name" .Values.clusterName }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
