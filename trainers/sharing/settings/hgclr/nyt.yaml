# The settings of HGCLR's release for this set.
dataset: nyt
preset: paper
contrastive_weight: 0.3
keep_threshold: 0.002
seed: 3
