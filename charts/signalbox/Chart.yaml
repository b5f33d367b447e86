apiVersion: v2
name: signalbox
description: Circuit breakers that are declared in Git and shared by every pod through Redis
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.32.0-0"
keywords: [circuit-breaker, operator, redis]
