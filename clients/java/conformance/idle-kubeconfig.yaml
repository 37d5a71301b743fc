# For the run of the driver that saves its classes. That gets no orders, and so sends nothing.
apiVersion: v1
kind: Config
current-context: idle
contexts: [{name: idle, context: {cluster: idle, user: idle}}]
clusters: [{name: idle, cluster: {server: "https://cluster.invalid"}}]
users: [{name: idle, user: {token: none}}]
