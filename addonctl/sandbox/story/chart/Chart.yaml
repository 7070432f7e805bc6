apiVersion: v2
name: velero
description: A small chart in the shape of Velero's, for addonctl's demo. It backs nothing up.
version: 0.1.0
