# For Snakemake 8 and later, with snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
cluster-generic-submit-cmd: muster-submit
cluster-generic-status-cmd: muster-status
cluster-generic-cancel-cmd: muster-cancel
cluster-generic-cancel-nargs: 50000
jobs: 100
max-status-checks-per-second: 100
latency-wait: 30
# Snakemake's own default is twice the size of a job's input, which no worker may have.
default-resources: [mem_mb=1000]
