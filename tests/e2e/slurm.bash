# shellcheck shell=bash
# A cluster of real Slurm daemons, in a network namespace that has only loopback. Its nodes n1 and
# n2 have two CPUs each, and n1 has two make-believe GPUs.

# Makes the namespace, which `isolated` enters. Slurm's root must be the real one.
start_namespace() {
    local as_user=()
    ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
    unshare "${as_user[@]}" --net true || skip "network namespaces are not allowed"
    export cluster=$BATS_FILE_TMPDIR
    # The resolver wants an address other than 127.0.0.1 before it answers at all.
    background unshare "${as_user[@]}" --net sh -c \
        "ip link set lo up && ip address add 127.0.0.2/8 dev lo && : >'$cluster/up' && exec sleep 600"
    eventually test -e "$cluster/up"
    ((EUID == 0)) || as_user=(--user --preserve-credentials)
    printf '#!/bin/bash\nexec nsenter -t %s %s --net "$@"\n' "$!" "${as_user[*]}" >"$cluster/isolated"
    chmod +x "$cluster/isolated"
    export PATH=$cluster:$PATH:/usr/sbin
    # Open MPI runs for any user, on few cores, and spares itself the search for a fabric.
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
    export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_odls_base_sigkill_timeout=0
}

background() {
    "$@" >>"$cluster/log" 2>&1 </dev/null 3>&- &
    echo "$!" >>"$cluster/daemons"
}

teardown_file() {
    local pid
    [[ -e ${cluster-}/daemons ]] || return 0
    while read -r pid; do
        kill -9 "$pid" || true
        eventually gone "$pid"
    done < <(tac "$cluster/daemons")
}

write_slurm_conf() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$cluster/munge
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/%n
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/%n.pid
TmpFS=$cluster/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=1000
NodeName=n1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=7001 Gres=gpu:2
NodeName=n2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=7002
PartitionName=all Nodes=ALL Default=YES
END
    echo 'NodeName=n1 Name=gpu File=/dev/null,/dev/zero' >"$cluster/gres.conf"
}

# start_slurm [LINE OF ITS CONFIGURATION]...
start_slurm() {
    require srun
    require /usr/sbin/slurmctld
    require /usr/sbin/slurmd
    require /usr/sbin/munged
    start_namespace
    unset "${!SLURM@}"
    export SLURM_CONF=$cluster/slurm.conf MUSTER_LISTEN=127.0.0.1:0 PARALLEL_SHELL=$BASH
    write_slurm_conf
    printf '%s\n' "$@" >>"$SLURM_CONF"
    mkdir "$cluster"/{state,n1,n2}
    (umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
    # Forced, since it dislikes a socket in a private directory.
    background isolated munged --foreground --force --socket "$cluster/munge" \
        --key-file "$cluster/munge.key" --seed-file "$cluster/munge.seed" \
        --pid-file "$cluster/munge.pid"
    eventually test -S "$cluster/munge"
    background isolated slurmctld -D
    eventually grep -q 'Running as primary' "$cluster/log"
    background isolated slurmd -D -N n1
    background isolated slurmd -D -N n2
    eventually nodes_are_idle
}

nodes_are_idle() {
    [[ $(isolated sinfo -h -o '%t %D') == 'idle 2' ]]
}

queue_is_empty() {
    [[ -z $(isolated squeue -h) ]]
}

# It replaces that of helper.bash, so load this file later.
teardown() {
    kill_started
    [[ -e ${cluster-}/slurm.conf ]] || return 0
    isolated scancel --me
    eventually queue_is_empty
}

srun() {
    PARALLEL_SHELL=$BASH bounded isolated srun --quiet "$@"
}

serve_with_slurm() {
    start isolated muster serve --listen 127.0.0.1:7070 --slots 0 --slurm-idle "${idle-2}" "$@" \
        2>>serve.log
    eventually muster nodes >/dev/null 2>&1
}

# meeting COUNT: the text of a command that ends once that many nodes have begun it.
meeting() {
    echo "grep -qsx \$MUSTER_NODE met || echo \$MUSTER_NODE >>met; eventually has_lines $1 met"
}

# ranks_share_a_file LAUNCHER...: it starts four ranks, and rank 0 sends fewer than three copies.
ranks_share_a_file() {
    head -c 8M /dev/urandom >big
    here=$PWD bounded isolated "$@" bash -c 'echo $$ >"pid${OMPI_COMM_WORLD_RANK-$SLURM_PROCID}"
        exec muster run -j1 --basefile big "cksum <big >>$here/sums; eventually has_lines 4 $here/sums
            grep ^wchar /proc/\$(<$here/pid0)/io #" ::: 1 2 3 4' </dev/null >written
    same "$(uniq -c sums | tr -s ' ')" " 4 $(cksum <big)"
    awk '$2 < 8388608 || $2 >= 3 * 8388608 { exit 1 } END { if (NR != 4) exit 1 }' written
}
