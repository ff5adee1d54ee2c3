# The settings of SCCL's release for this set.
dataset: stackoverflow
preset: paper
clusters: 20
alpha: 10
