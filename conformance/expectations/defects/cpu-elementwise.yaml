format: 1
backend: cpu
defects: []
