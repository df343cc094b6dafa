# Only for data or files that are not in an object store. Used with kubeflow.volume=edgeship-data
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: edgeship-data}
spec:
  accessModes: [ReadWriteMany]  # Tasks on several nodes mount it at once.
  resources:
    requests: {storage: 50Gi}
