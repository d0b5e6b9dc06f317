{{- if .Values.prometheusRule.enabled }}
{{- $monitor := ternary .Values.serviceMonitor .Values.podMonitor .Values.serviceMonitor.enabled }}
{{- if not $monitor.enabled }}
{{- fail "prometheusRule needs the label that a monitor adds: set podMonitor.enabled or serviceMonitor.enabled" }}
{{- end }}
{{- if not .Values.readinessConditions }}
{{- fail "prometheusRule tells a failed release by its condition Stalled: set readinessConditions" }}
{{- end }}
{{- $ours := printf "installation=%q" (include "penstock.clusterName" .) }}
{{- $namespace := ternary "namespace" "exported_namespace" $monitor.honorLabels }}
{{- $release := printf "{{ $labels.kind }} {{ $labels.name }} in {{ $labels.%s }}" $namespace }}
{{- $explain := printf "penstock explain {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.%s }}" $namespace }}
{{- $runbook := .Values.prometheusRule.runbookUrl | default (print (empty .Chart.Home | ternary "" (print .Chart.Home "/blob/v" .Chart.AppVersion "/")) "docs/how-to/runbook.md") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "penstock.monitoringMetadata" (dict "root" . "values" .Values.prometheusRule) | nindent 2 }}
spec:
  groups:
    - name: penstock
      rules:
        - alert: PenstockReleaseStuck
          # The reasons left out wait for a person, or for a time that the spec sets.
          expr: >-
            time() - max by (kind, {{ $namespace }}, name, reason)
            (penstock_waiting_since_seconds{ {{- $ours }}, reason!~"Approval|Policy|Group|Pause|Resume|Interval|Drain|Nodes"})
            > {{ .Values.prometheusRule.stuckMinutes }} * 60
            unless on (kind, {{ $namespace }}, name) penstock_stalled{ {{- $ours -}} }
          labels:
            severity: warning
          annotations:
            summary: {{ print $release " has waited for {{ $labels.reason }} for too long" | quote }}
            description: {{ print "Run: " $explain | quote }}
            runbook_url: {{ print $runbook "#it-waits" | quote }}
        - alert: PenstockReleaseFailed
          expr: max by (kind, {{ $namespace }}, name, reason) (penstock_stalled{ {{- $ours -}} }) == 1
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: {{ print $release " is stalled: {{ $labels.reason }}" | quote }}
            description: {{ print "Run: " $explain | quote }}
            runbook_url: {{ print $runbook "#it-has-failed" | quote }}
        - alert: PenstockHasNoLeader
          expr: absent(penstock_leader{ {{- $ours -}} } == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No replica of Penstock leads, so no release is judged or rolled back
            description: {{ printf "Run: kubectl -n %s logs -l app.kubernetes.io/instance=%s" .Release.Namespace .Release.Name | quote }}
            runbook_url: {{ print $runbook "#no-replica-leads" | quote }}
        - alert: PenstockApiNotServed
          expr: max by (kind) (penstock_api_served{ {{- $ours -}} }) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: {{ "Penstock does not serve the API of {{ $labels.kind }}" | quote }}
            description: {{ printf "Run: kubectl -n %s logs -l app.kubernetes.io/instance=%s" .Release.Namespace .Release.Name | quote }}
            runbook_url: {{ print $runbook "#an-api-is-not-served" | quote }}
{{- end }}
