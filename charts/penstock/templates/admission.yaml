{{- /*
A wait must not pass on a release's last Ready once its workload has a new template. So while the
release has the condition TargetHeld, the workload's controller may record no new revision, and the
workload counts as in progress. Penstock lifts that as it takes Ready away. No user's write is refused.
*/}}
{{- if and .Values.admissionPolicy.enabled .Values.readinessConditions (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- range $api, $release := dict
  "canary" (dict "apiVersion" "flagger.app/v1beta1" "kind" "Canary" "reference" "targetRef")
  "rollout" (dict "apiVersion" "argoproj.io/v1alpha1" "kind" "Rollout" "reference" "workloadRef") }}
{{- if get $.Values.apis $api }}
{{- $name := printf "%s.%s.%s" (include "penstock.name" $) $.Release.Namespace $api }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "penstock.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: {{ $release.apiVersion }}
    kind: {{ $release.kind }}
  matchConstraints:
    matchPolicy: Equivalent
    {{- include "penstock.namespaceSelector" $ | nindent 4 }}
    objectSelector:
      matchExpressions:
        - key: rollouts-pod-template-hash
          operator: DoesNotExist
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicasets, controllerrevisions]
        scope: Namespaced
  matchConditions:
    - name: of-the-target
      expression: >-
        has(params.spec.{{ $release.reference }}) && object.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.name == params.spec.{{ $release.reference }}.name && owner.kind == params.spec.{{ $release.reference }}.kind)
  variables:
    - name: isNewRevision
      expression: >-
        oldObject == null || (request.kind.kind == 'ControllerRevision'
        ? object.revision != oldObject.revision
        : object.metadata.annotations['deployment.kubernetes.io/revision'] != oldObject.metadata.annotations['deployment.kubernetes.io/revision'])
  validations:
    - expression: >-
        !variables.isNewRevision || has(params.metadata.deletionTimestamp)
        || !params.status.conditions.exists(it, it.type == 'TargetHeld' && it.status == 'True'
        && it.observedGeneration == params.metadata.generation)
      messageExpression: >-
        'this is tried again once Penstock has seen the change to {{ $release.kind }} ' + params.metadata.name
        + '. If that takes more than a moment, check that Penstock is running'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "penstock.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
