{{- range $service, $_ := include "agent-reach.onSqlite" . | fromYaml }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "agent-reach.name" $ }}-{{ $service }}
  labels:
    {{- include "agent-reach.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $.Values.sqlite.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $.Values.sqlite.size }}}
{{- end }}
