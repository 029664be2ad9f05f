# Values for Apache Airflow's own chart, in the namespace of a recdq release named `recdq` whose
# store.accessMode is ReadWriteMany. With store.bucket, leave out the recdq-store volume and mount,
# and give the bucket's variables by `extraEnvFrom`. The DAGs are in the image.
airflowVersion: "3.3.2"
defaultAirflowRepository: recdq-airflow # build docker/airflow.Dockerfile, and push it
defaultAirflowTag: "0.2.0"
executor: KubernetesExecutor

# A task's pod goes when the task ends, and recdq's errors send people to its log. This claim is
# ReadWriteMany too. If you have no such storage class, turn it off and set up remote logging.
logs:
  persistence:
    enabled: true
    size: 10Gi
    # storageClassName: one that offers ReadWriteMany, unless the default does

env:
  - {name: RECDQ_CONFIG, value: /etc/recdq/recdq.yaml}

volumes:
  - name: recdq-settings
    configMap: {name: recdq}
  - name: recdq-store
    persistentVolumeClaim: {claimName: recdq-store}
  - name: recdq-logs
    persistentVolumeClaim: {claimName: events, readOnly: true} # the claim that holds your logs

volumeMounts:
  - {name: recdq-settings, mountPath: /etc/recdq, readOnly: true}
  - {name: recdq-store, mountPath: /store}
  - {name: recdq-logs, mountPath: /logs, readOnly: true}
