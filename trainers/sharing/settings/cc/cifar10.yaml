# The settings of Contrastive Clustering's paper for this set.
dataset: cifar10
preset: paper
clusters: 10
jitter_strength: 0.5
blur_probability: 0
