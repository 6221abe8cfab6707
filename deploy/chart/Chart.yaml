apiVersion: v2
name: gentian-console
description: Named resource plans for Kubernetes tenants.
version: 0.1.0
appVersion: 0.1.0
