# The settings of Contrastive Clustering's paper for this set.
dataset: tiny-imagenet
preset: paper
clusters: 200
jitter_strength: 0.5
blur_probability: 0
