{{/* Short enough for "-orchestrator" to follow within a name's 63 characters. */}}
{{- define "agent-reach.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "agent-reach.ports" -}}
registry: 7400
router: 7401
dispatcher: 7402
orchestrator: 7403
{{- end }}

{{- define "agent-reach.registryAddress" -}}
{{ include "agent-reach.name" . }}-registry.{{ .Release.Namespace }}.svc:{{ (include "agent-reach.ports" . | fromYaml).registry }}
{{- end }}

{{- define "agent-reach.tokenSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "agent-reach.name" .)) }}
{{- end }}

{{/* Maps each service that is left on SQLite to the value that would take it off. */}}
{{- define "agent-reach.onSqlite" -}}
{{- if not .Values.etcd.endpoints }}
registry: etcd.endpoints
{{- end }}
{{- if not .Values.postgresql.existingSecret }}
dispatcher: postgresql.existingSecret
orchestrator: postgresql.existingSecret
{{- end }}
{{- end }}

{{- define "agent-reach.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "agent-reach.labels" -}}
{{ include "agent-reach.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
