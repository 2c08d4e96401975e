# For Snakemake 7. Later releases read the other file.
cluster: muster-submit
cluster-status: muster-status
cluster-cancel: muster-cancel
cluster-cancel-nargs: 50000
jobs: 100
max-jobs-per-second: 100
max-status-checks-per-second: 100
latency-wait: 30
# Snakemake's own default is twice the size of a job's input, which no worker may have.
default-resources: [mem_mb=1000]
