# Run this on every machine, with its own rank, and the first machine's address:
#   accelerate launch --config_file trainers/launch_configs/several_machines.yaml \
#       --machine_rank 0 --main_process_ip ADDRESS trainers/train_sccl.py ...
# Every machine needs the data. --output_dir must be shared, or add --save_on_each_node.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 2 # On all machines together.
machine_rank: 0
main_process_ip: 127.0.0.1
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no" # The scripts choose bf16 where the GPU has it.
use_cpu: false
