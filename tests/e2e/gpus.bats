#!/usr/bin/env bats
# Which GPUs a task gets, by the variables that the GPUs' runtimes read.
# shellcheck disable=SC2016,SC2154

load helper

# handed_out AT_ONCE [OPTION]...: the different settings that tasks get, once that many have begun.
handed_out() {
    rm -f seen
    muster run -j8 --gpus 1 "${@:2}" 'echo $(env | grep -E "_VISIBLE_DEVICES|^ZE_AFF" | sort |
        sed s/_VISIBLE_DEVICES//) | tee -a seen; eventually has_lines '"$1"' seen; : {}' \
        ::: {1..6} | sort -u
}

@test "--have cannot add GPUs to those that are allowed" {
    export CUDA_VISIBLE_DEVICES=2,3
    same "$(handed_out 2 --have gpus=4 2>errors)" CUDA=2 CUDA=3
    mentions "$(<errors)" 'only 2.*CUDA_VISIBLE_DEVICES'
    same "$(handed_out 1 --have gpus=1)" CUDA=2
    CUDA_VISIBLE_DEVICES='' refused 'has 0' run --have gpus=2 --gpus 1 touch ::: ran
    [[ ! -e ran ]]
}

@test "AMD's and Intel's lists of allowed GPUs are shared out" {
    same "$(ROCR_VISIBLE_DEVICES=4,6 handed_out 2)" 'CUDA=0 ROCR=4' 'CUDA=0 ROCR=6'
    same "$(ROCR_VISIBLE_DEVICES=4,5,6,7 handed_out 2 --gpus 2)" 'CUDA=0,1 ROCR=4,5' 'CUDA=0,1 ROCR=6,7'
    same "$(ZE_AFFINITY_MASK=1,3 handed_out 2)" 'CUDA=1 ZE_AFFINITY_MASK=1' 'CUDA=3 ZE_AFFINITY_MASK=3'
}

@test "an inherited list does not override a task's own" {
    same "$(HIP_VISIBLE_DEVICES=1,2 handed_out 2)" 'CUDA=1 HIP=1' 'CUDA=2 HIP=2'
    same "$(HIP_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=0,1,2,3 handed_out 2)" 'CUDA=2 HIP=2' 'CUDA=3 HIP=3'
    same "$(HIP_VISIBLE_DEVICES='' CUDA_VISIBLE_DEVICES=5,7 handed_out 2)" 'CUDA=5 HIP=' 'CUDA=7 HIP='
}

@test "a list that counts within ROCR_VISIBLE_DEVICES goes on doing so" {
    same "$(ROCR_VISIBLE_DEVICES=4,5,6 HIP_VISIBLE_DEVICES=1,2 handed_out 2)" \
        'CUDA=1 HIP=1 ROCR=4,5,6' 'CUDA=2 HIP=2 ROCR=4,5,6'
}
