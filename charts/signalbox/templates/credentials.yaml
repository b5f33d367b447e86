{{- /*
All that the operator may do with Secrets. RBAC limits it to names, which holds for
creation too because it uses apply. The policy limits what such a Secret may be.
*/}}
{{- $users := include "signalbox.managesUsers" . }}
{{- $generates := include "signalbox.generatesPassword" . }}
{{- if $users }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: signalbox-credentials
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [signalbox-credentials]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: signalbox-credentials
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: signalbox-credentials}
subjects:
  - {kind: ServiceAccount, name: signalbox, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if $generates }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: signalbox-redis-password
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [signalbox-redis]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: signalbox-redis-password
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: signalbox-redis-password}
subjects:
  - {kind: ServiceAccount, name: signalbox, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if or $users $generates }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: signalbox-secrets
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}
  matchConditions:
    # The second form finds the account after kustomize has moved it to another namespace.
    - name: the-operator
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:signalbox' ||
        request.userInfo.username.matches('^system:serviceaccount:[^:]+:signalbox$') &&
        authorizer.group('signalbox.dev').resource('circuitbreakers').subresource('status').check('patch').allowed()
  variables:
    - name: credentials
      expression: object.metadata.name == 'signalbox-credentials'
  validations:
    - expression: object.type == 'Opaque'
      message: the Signalbox operator may write only Opaque Secrets
    - expression: variables.credentials || object.metadata.name == 'signalbox-redis' && oldObject == null
      message: the Signalbox operator may write only signalbox-credentials, and create signalbox-redis
    - expression: oldObject == null || oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'signalbox'
      message: the Signalbox operator may not change a Secret that it did not create
    # Annotations are how other controllers are asked to copy a Secret, or to fill one.
    - expression: "object.metadata.?annotations.orValue({}) == (oldObject == null ? {} : oldObject.metadata.?annotations.orValue({}))"
      message: the Signalbox operator may not annotate a Secret
    # Each key becomes a variable in the workloads that refer to the Secret.
    - expression: >-
        !variables.credentials || object.?data.orValue({}).all(key, key.startsWith('SIGNALBOX_') || key == 'POD_NAMESPACE' ||
        oldObject != null && key in oldObject.?data.orValue({}) && oldObject.data[key] == object.data[key])
      message: the Signalbox operator may set only the library's variables
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: signalbox-secrets
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
spec:
  policyName: signalbox-secrets
  validationActions: [Deny]
{{- end }}
