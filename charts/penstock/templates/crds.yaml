{{- /* Templates, because Helm never upgrades a crds/ folder. Each is annotated to be kept. */}}
{{- if .Values.crds.install }}
{{- $apis := dict "flagger.app" "canary" "argoproj.io" "rollout" "datadoghq.com" "daemonset" }}
{{- range $text := .Files.Get "files/crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml $text }}
{{- $wanted := get $.Values.apis (get $apis $crd.spec.group) }}
{{- if eq $crd.spec.group "penstock.dev" }}
{{- /* These go with any API, so another install of this chart may have brought them. */}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $owner := print (get $marks "meta.helm.sh/release-namespace") "/" (get $marks "meta.helm.sh/release-name") }}
{{- $wanted = has $owner (list "/" (print $.Release.Namespace "/" $.Release.Name)) }}
{{- end }}
{{- if $wanted }}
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
