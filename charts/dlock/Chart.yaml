apiVersion: v2
name: dlock
description: Fair, fenced distributed locks for Kubernetes
type: application
version: 0.1.1
appVersion: 0.1.1
kubeVersion: ">=1.32.0-0"
keywords: [lock, mutex, semaphore, operator]
