# every-service.yaml fills in the rest. The agents have no `replicas`, which KEDA sets.
apiVersion: apps/v1
kind: Deployment
metadata: {name: dialogue}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: dialogue}}
  template:
    metadata: {labels: {app.kubernetes.io/name: dialogue}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, dialogue]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: aggregator}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: aggregator}}
  template:
    metadata: {labels: {app.kubernetes.io/name: aggregator}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, aggregator]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: society}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: society}}
  template:
    metadata: {labels: {app.kubernetes.io/name: society}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, society]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: oracle}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: oracle}}
  template:
    metadata: {labels: {app.kubernetes.io/name: oracle}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, oracle]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: memory}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: memory}}
  template:
    metadata: {labels: {app.kubernetes.io/name: memory}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, memory]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: agent}}
  template:
    metadata: {labels: {app.kubernetes.io/name: agent}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, agent]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: gateway}}
  template:
    metadata: {labels: {app.kubernetes.io/name: gateway}}
    spec:
      containers:
        - name: service
          command: [folkmoot, serve, gateway]
          ports:
            - {name: http, containerPort: 8700}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: http, port: 8700, targetPort: http}
