# The settings of SCCL's release for this set.
dataset: biomedical
preset: paper
clusters: 20
alpha: 10
