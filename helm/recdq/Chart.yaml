apiVersion: v2
name: recdq
description: Nightly data-quality checks, difficulty scores and drift alerts for recommenders
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0" # for a CronJob's time zone
