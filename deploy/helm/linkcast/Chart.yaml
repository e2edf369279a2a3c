apiVersion: v2
name: linkcast
description: Where congestion is, where it will be, and whether a link is safe to drain
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
