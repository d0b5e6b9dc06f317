{{- /* Templates, because Helm never upgrades a crds/ folder. Each is annotated to be kept. */}}
{{- if .Values.crds.install }}
{{- $apis := dict "flagger.app" "canary" "argoproj.io" "rollout" "datadoghq.com" "daemonset" }}
{{- range $text := .Files.Get "files/crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml $text }}
{{- if get $.Values.apis (get $apis $crd.spec.group) }}
---
{{- if and (eq $crd.spec.names.kind "Rollout") (eq $.Values.rolloutObservedGeneration "integer") }}
{{- $_ := set (first $crd.spec.versions).schema.openAPIV3Schema.properties.status "default" (dict "observedGeneration" -1) }}
{{ toYaml $crd }}
{{- else }}
{{ trim $text }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
