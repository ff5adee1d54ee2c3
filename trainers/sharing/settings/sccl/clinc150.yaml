# SCCL's paper did not use this set.
dataset: clinc150
preset: full
clusters: 150
