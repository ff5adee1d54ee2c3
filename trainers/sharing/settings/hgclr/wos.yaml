# The settings of HGCLR's release for this set.
dataset: wos
preset: paper
contrastive_weight: 0.05
keep_threshold: 0.02
seed: 3
