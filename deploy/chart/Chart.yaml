apiVersion: v2
name: hostdrift
description: Labels host-network pods, and replaces them when their node's IP changes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [hostNetwork, admission-webhook, calico]
annotations:
  artifacthub.io/license: Apache-2.0
