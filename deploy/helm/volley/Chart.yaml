apiVersion: v2
name: volley
description: Workers that score Arrow and JSON messages from NATS JetStream
version: 0.2.0
