# One process for each GPU of this machine:
#   accelerate launch --config_file trainers/launch_configs/one_machine.yaml --num_processes 4 \
#       trainers/train_sccl.py ...
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
machine_rank: 0
mixed_precision: "no" # The scripts choose bf16 where the GPU has it.
use_cpu: false
