# What a team has made with the operator that Helm installed.
apiVersion: example.com/v1
kind: Database
metadata: {name: orders, namespace: default}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: customers, namespace: default}
