# The settings of HGCLR's release for this set.
dataset: rcv1
preset: paper
contrastive_weight: 0.3
keep_threshold: 0.001
seed: 3
