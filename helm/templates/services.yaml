{{- range $service, $port := include "agent-reach.ports" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "agent-reach.name" $ }}-{{ $service }}
  labels:
    {{- include "agent-reach.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service }}
spec:
  selector:
    {{- include "agent-reach.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service }}
  ports:
    - {name: grpc, port: {{ $port }}, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: metrics, port: {{ $.Values.metrics.port }}, targetPort: metrics}
{{- end }}
