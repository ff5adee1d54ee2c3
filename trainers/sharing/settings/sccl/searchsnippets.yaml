# The settings of SCCL's release for this set.
dataset: searchsnippets
preset: paper
clusters: 8
alpha: 1
