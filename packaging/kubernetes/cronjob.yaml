# UNTESTED: this example has not been applied to a cluster.
#
# Build the Dockerfile, push the image and name it below. Then:
#   kubectl create configmap scopedrift-config --from-file=scopedrift.yaml
#   kubectl create configmap scopedrift-registers --from-file=registers/
#   kubectl create secret generic scopedrift --from-env-file=secrets.env
#   kubectl apply -f cronjob.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scopedrift
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: scopedrift
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A job that hung would otherwise keep every later one from starting.
      activeDeadlineSeconds: 43200
      podFailurePolicy:
        rules:
          # Exit 3 is a run that reported but could not read a file, which another try would not mend.
          - action: FailJob
            onExitCodes: {containerName: scopedrift, operator: In, values: [3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: scopedrift
              image: registry.example.com/scopedrift:0.1.0
              args: [serve, /workspace, --once, --log-format, json]
              envFrom:
                - secretRef: {name: scopedrift}
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                # A subfolder, because a volume's own lost+found would be reported as unreadable.
                - {name: workspace, mountPath: /workspace, subPath: workspace}
                - {name: config, mountPath: /workspace/scopedrift.yaml, subPath: scopedrift.yaml, readOnly: true}
                - {name: registers, mountPath: /workspace/registers, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: workspace
              persistentVolumeClaim: {claimName: scopedrift}
            - name: config
              configMap: {name: scopedrift-config}
            - name: registers
              configMap: {name: scopedrift-registers}
            - name: tmp
              emptyDir: {}
