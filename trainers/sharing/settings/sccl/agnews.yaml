# The settings of SCCL's release for this set.
dataset: agnews
preset: paper
clusters: 4
alpha: 1
