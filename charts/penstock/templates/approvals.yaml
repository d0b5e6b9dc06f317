{{- /*
RBAC alone decides who may approve. These two add that an approver cannot give another's name, and
that the right to send upstream's commands through a Rollout's status is no way round a policy.
*/}}
{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $policies := dict "approver" (dict
  "group" "penstock.dev" "resource" "releaseapprovals" "operations" (list "CREATE" "UPDATE")
  "when" "oldObject == null || object.?spec != oldObject.?spec"
  "rule" "object.spec.approver == request.userInfo.username"
  "message" "'spec.approver must be your own name, ' + request.userInfo.username") }}
{{- if .Values.apis.rollout }}
{{- $kept := list }}
{{- range list "state" "rules" "history" "undo" "guard" "stableRS" "currentPodHash" "blueGreen.?activeSelector" "canary.?weights" "canary.?currentExperiment" }}
{{- $kept = append $kept (printf "object.?status.?%s == oldObject.?status.?%s" . .) }}
{{- end }}
{{- $_ := set $policies "position" (dict
  "group" "argoproj.io" "resource" "rollouts/status" "operations" (list "UPDATE")
  "when" "oldObject.?status.?rules.?policies.hasValue()"
  "rule" (printf "%s || authorizer.group('penstock.dev').resource('releasegroups').subresource('status').namespace(request.namespace).check('patch').allowed()" (join " && " $kept))
  "message" "'this Rollout is under a ReleasePolicy, so only Penstock may change where it stands: use a command'") }}
{{- end }}
{{- range $purpose, $policy := $policies }}
{{- $name := printf "%s.%s.%s" (include "penstock.name" $) $.Release.Namespace $purpose }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "penstock.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    {{- include "penstock.namespaceSelector" $ | nindent 4 }}
    objectSelector: {}
    resourceRules:
      - apiGroups: [{{ $policy.group }}]
        apiVersions: [v1alpha1]
        operations: {{ toJson $policy.operations }}
        resources: [{{ $policy.resource }}]
        scope: Namespaced
  matchConditions:
    - name: applies
      expression: {{ $policy.when | quote }}
  validations:
    - expression: {{ $policy.rule | quote }}
      messageExpression: {{ $policy.message | quote }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "penstock.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
{{- end }}
{{- end }}
