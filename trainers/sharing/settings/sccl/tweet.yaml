# The settings of SCCL's release for this set.
dataset: tweet
preset: paper
clusters: 89
alpha: 1
