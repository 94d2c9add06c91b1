apiVersion: v2
name: sayso
description: A self-hosted approval service for the OpenAI Agents SDK
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
