"""Chart templates with generated values."""

SECRET = """
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  key: {{ randAlphaNum 24 | quote }}
  user: {{ .Values.user | default "admin" | quote }}
"""
REMEMBERING = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "keys" }}
apiVersion: v1
kind: Secret
metadata: {name: keys}
data:
  key: {{ if $old }}{{ $old.data.key }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
  user: {{ .Values.user | default "admin" | b64enc }}
"""
SERVER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata:
      labels: {app: server}
      annotations:
        checksum: {{ include (print .Template.BasePath "/0.yaml") . | sha256sum }}
    spec:
      containers: [{name: main, image: server}]
"""
CERTIFICATES = """
{{- $ca := genCA "ca" 30 }}{{ $cert := genSignedCert "server" nil nil 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca.crt: {{ b64enc $ca.Cert }}, tls.key: {{ b64enc $cert.Key }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: authority}
data: {ca.crt: {{ quote $ca.Cert }}}
"""
