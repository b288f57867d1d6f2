version: v1.33.4
workers: 2
