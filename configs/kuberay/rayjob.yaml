# evenlex as a RayJob, for KubeRay 1.5.1 or later. Build the image and create the secret, then
# apply this file:
#
#   FROM rayproject/ray:2.61.0-py314
#   COPY . /src/evenlex
#   RUN pip install '/src/evenlex[s3]'
#
#   kubectl create secret generic evenlex-store \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f rayjob.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: evenlex-config
data:
  evenlex.yaml: |
    output: s3://my-bucket/runs/v1
    counts: s3://my-bucket/counts
    corpus:
      - path: s3://my-bucket/corpus/{language}/*.parquet
    tokenizer:
      normalizer: {type: NFC}
    trainer:
      type: parity_bpe
      vocab_size: 128000
      dev: s3://my-bucket/dev/{language}.txt
      memory: 24GB  # of the head's 32Gi, where training runs
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: evenlex
spec:
  entrypoint: python -m evenlex train /etc/evenlex/evenlex.yaml
  backoffLimit: 2  # a new attempt resumes from the store
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes a token, without which Ray does not start
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # keep counting tasks away from the driver
      template:
        spec:
          containers:
            - name: head
              image: my-registry/evenlex:latest
              envFrom: [{secretRef: {name: evenlex-store}}]
              resources:
                limits: {cpu: 8, memory: 32Gi}
              volumeMounts: [{name: config, mountPath: /etc/evenlex}]
          volumes: [{name: config, configMap: {name: evenlex-config}}]
    workerGroupSpecs:
      - groupName: counters
        replicas: 8
        minReplicas: 8
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: my-registry/evenlex:latest
                envFrom: [{secretRef: {name: evenlex-store}}]
                resources:
                  limits: {cpu: 16, memory: 48Gi}
