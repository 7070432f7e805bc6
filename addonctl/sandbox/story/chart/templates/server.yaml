apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: velero
          image: registry.invalid/velero:demo
---
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata:
  name: default
spec:
  objectStorage:
    bucket: {{ .Values.bucket | quote }}
