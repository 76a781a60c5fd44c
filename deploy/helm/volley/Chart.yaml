apiVersion: v2
name: volley
description: Workers that score Arrow record batches from NATS JetStream
version: 0.1.0
