# The settings of SCCL's release for this set.
dataset: googlenews-s
preset: paper
clusters: 152
alpha: 1
